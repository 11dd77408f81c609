package metrics

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/syndtr/goleveldb/leveldb/journal"
)

// The numbers of the fields that are read from wandb's records.
const (
	wandbHistory = 2 // of a Record
	wandbSummary = 3

	wandbItem = 1 // of either

	wandbKey       = 1 // of an item
	wandbNestedKey = 2
	wandbDerived   = 3 // of a summary's item: it is a copy from the history
	wandbJSON      = 16
)

func (c *collector) readWandb(list []file) {
	c.tally.nextSource()
	for _, f := range list {
		c.readFile(f.name, false, func(r io.Reader) error { return readWandb(r, c.add) })
	}
}

// readWandb reads an offline run: a header, then a LevelDB log of protobuf records. A torn end is no error.
func readWandb(r io.Reader, report func(v Value, restated bool)) error {
	var header [7]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil //nolint:nilerr // nothing was flushed
	}
	if !bytes.HasPrefix(header[:], []byte(":W&B")) {
		return errors.New("is not a log of wandb")
	}
	// The header counts toward the first block, so an empty record stands in for it. wandb's checksum is not LevelDB's.
	log := journal.NewReader(io.MultiReader(strings.NewReader("\x00\x00\x00\x00\x00\x00\x01"), r), nil, false, false)
	var record bytes.Buffer
	for {
		content, err := log.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return ErrUnreadable
		}
		record.Reset()
		if _, err := record.ReadFrom(io.LimitReader(content, maxRecord)); err != nil {
			continue
		}
		for number, f := range fields(record.Bytes()) {
			if number == wandbHistory || number == wandbSummary {
				readWandbRow(f.bytes, number == wandbSummary, report)
			}
		}
	}
}

// readWandbRow leaves out wandb's own keys, which begin with an underscore, and the
// fields of an image, a table or a histogram, which lie beside a key "_type".
func readWandbRow(message []byte, summary bool, report func(v Value, restated bool)) {
	var r row
	var media []string
	for number, item := range fields(message) {
		if number != wandbItem {
			continue
		}
		name, value := wandbItemOf(item.bytes, summary)
		switch {
		case name == "_step" && !summary:
			r.step.offer(value, globalRank)
		case strings.HasSuffix(name, "._type"):
			media = append(media, strings.TrimSuffix(name, "_type"))
		case strings.HasPrefix(name, "_"), strings.Contains(value, `"_type"`):
		case strings.HasPrefix(value, "{"): // as older clients write a nested dictionary
			_ = readJSON(bufio.NewReader(strings.NewReader(value)), func(v Value) {
				v.Name = name + "." + v.Name
				r.values = append(r.values, v)
			})
		default:
			if v, ok := newValue(name, strings.Trim(value, `"`), ""); ok {
				r.values = append(r.values, v)
			}
		}
	}
	// Their order in a record is random.
	slices.SortStableFunc(r.values, func(a, b Value) int { return strings.Compare(a.Name, b.Name) })
	for _, v := range r.values {
		if v.Step = r.step.text; !slices.ContainsFunc(media, func(prefix string) bool { return strings.HasPrefix(v.Name, prefix) }) {
			report(v, summary)
		}
	}
}

func wandbItemOf(item []byte, summary bool) (name, value string) {
	var keys []string
	for number, f := range fields(item) {
		switch {
		case number == wandbKey, number == wandbNestedKey:
			keys = append(keys, string(f.bytes))
		case number == wandbDerived && summary && f.varint != 0:
			return "", ""
		case number == wandbJSON:
			value = string(f.bytes)
		}
	}
	return strings.Join(keys, "."), value
}
