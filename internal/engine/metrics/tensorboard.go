package metrics

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of the fields that are read from TensorBoard's events.
const (
	eventStep    = 2
	eventSummary = 5

	summaryValue = 1

	valueTag    = 1
	valueSimple = 2
	valueTensor = 8

	tensorType    = 1
	tensorShape   = 2
	tensorContent = 4
	tensorFloat   = 5
	tensorDouble  = 6
	tensorInt     = 7
	tensorInt64   = 10
)

// The types of a tensor that are read.
const (
	typeFloat  = 1
	typeDouble = 2
	typeInt32  = 3
	typeInt64  = 9
)

// readTensorBoard tells apart a tag that several folders share by the folder's
// name: Keras's become train/epoch_loss and validation/epoch_loss.
func (c *collector) readTensorBoard(list []file) {
	c.tally.nextSource()
	common := map[string]string{} // by tag, the folder that holds all of its files
	if slices.ContainsFunc(list, func(f file) bool { return path.Dir(f.name) != path.Dir(list[0].name) }) {
		for _, f := range list {
			dir := path.Dir(f.name) + "/"
			c.readFile(f.name, false, func(r io.Reader) error {
				return readEvents(r, func(v Value) {
					if shared, known := common[v.Name]; known {
						common[v.Name] = commonFolder(shared, dir)
					} else if len(common) < 2*MaxNames || v.Name == c.tally.spec.Metric {
						common[v.Name] = dir
					}
				})
			})
		}
	}
	for _, f := range list {
		dir := path.Dir(f.name) + "/"
		c.readFile(f.name, false, func(r io.Reader) error {
			return readEvents(r, func(v Value) {
				if shared, known := common[v.Name]; known && dir != "./" {
					v.Name = dir[len(shared):] + v.Name
				}
				if isName(v.Name) {
					c.add(v, false)
				}
			})
		})
	}
}

// commonFolder returns the folders, each with its slash, that both paths begin with.
func commonFolder(a, b string) string {
	for !strings.HasPrefix(b, a) {
		a = a[:strings.LastIndexByte(a[:len(a)-1], '/')+1]
	}
	return a
}

// readEvents reports the scalars in a file of events, each between its length and its checksums. A torn end is no error.
func readEvents(r io.Reader, report func(Value)) error {
	const checksum = 4
	buffered := bufio.NewReader(r)
	var header [8 + checksum]byte
	var event []byte
	for {
		_, err := io.ReadFull(buffered, header[:])
		switch length := int(min(binary.LittleEndian.Uint64(header[:]), math.MaxInt32)); {
		case err != nil:
		case length > maxRecord:
			_, err = buffered.Discard(length + checksum)
		default:
			event = slices.Grow(event[:0], length+checksum)[:length+checksum]
			if _, err = io.ReadFull(buffered, event); err == nil {
				readEvent(event[:length], report)
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return ErrUnreadable
		}
	}
}

func readEvent(event []byte, report func(Value)) {
	var step int64
	var summary []byte
	for number, f := range fields(event) {
		switch number {
		case eventStep:
			step = int64(f.varint)
		case eventSummary:
			summary = f.bytes
		}
	}
	for number, value := range fields(summary) {
		var tag, text string
		for part, f := range fields(value.bytes) {
			switch part {
			case valueTag:
				tag = string(f.bytes)
			case valueSimple:
				text = floatText(f.bytes)
			case valueTensor:
				text = tensorText(f.bytes)
			}
		}
		if v, ok := newValue(tag, text, strconv.FormatInt(step, 10)); ok && number == summaryValue && !strings.HasPrefix(tag, "_hparams_") {
			report(v)
		}
	}
}

// tensorText is empty unless the tensor is a single number.
func tensorText(tensor []byte) (text string) {
	var dataType uint64
	var content []byte
	for number, f := range fields(tensor) {
		switch number {
		case tensorType:
			dataType = f.varint
		case tensorShape:
			if len(f.bytes) > 0 {
				return ""
			}
		case tensorContent, tensorFloat, tensorDouble:
			content = f.bytes
		case tensorInt, tensorInt64:
			n, _ := protowire.ConsumeVarint(f.bytes)
			text = strconv.FormatInt(int64(n), 10)
		}
	}
	switch {
	case dataType == typeFloat && len(content) == 4, dataType == typeDouble && len(content) == 8:
		return floatText(content)
	case dataType == typeInt32 && len(content) == 4:
		return strconv.Itoa(int(int32(binary.LittleEndian.Uint32(content))))
	case dataType == typeInt64 && len(content) == 8:
		return strconv.FormatInt(int64(binary.LittleEndian.Uint64(content)), 10)
	}
	return text
}

// floatText spells a number of 4 or 8 bytes with the fewest digits that give it back.
func floatText(b []byte) string {
	var x float64
	switch len(b) {
	case 4:
		x = float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	case 8:
		x = math.Float64frombits(binary.LittleEndian.Uint64(b))
	default:
		return ""
	}
	return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(x, 'g', -1, 8*len(b))), "+")
}
