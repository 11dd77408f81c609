package resources

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"glados-agent/facade"
	"glados-agent/facade/resources/folder"
	"glados-agent/handoff/view"
)

// edit replaces the one occurrence of Old.
type edit struct {
	Old string `json:"old"`
	New string `json:"new"`
}

// excerpt is a release of a file that gave the agent an unbroken part of it, with secrets masked.
type excerpt struct {
	facade.Released
	text []byte
}

// maxExcerpts bounds the releases of one file that an edit is held against. The newest count.
const maxExcerpts = 8

func excerptsOf(host *facade.Host, agent, resource, fileID string) (all []excerpt, err error) {
	for r := range host.Released(agent, series{resource, string(view.File), fileID}.String()) {
		if r.Spec.Form != view.Whole && r.Spec.Form != view.Lines {
			continue
		}
		text, err := r.Text()
		if err != nil {
			return nil, err
		}
		if all = append(all, excerpt{r, text}); len(all) == maxExcerpts {
			break
		}
	}
	return all, nil
}

// asReleased returns the edit with the line ends of the first excerpt that has its Old. It looks at released bytes alone.
func (e edit) asReleased(excerpts []excerpt) (edit, bool) {
	toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
	for _, x := range excerpts {
		tried := e
		if crlf := bytes.Count(x.text, []byte("\r\n")); crlf > 0 && crlf == bytes.Count(x.text, []byte("\n")) && !strings.HasPrefix(e.Old, "\n") {
			tried = edit{toCRLF.Replace(e.Old), toCRLF.Replace(e.New)}
		}
		if bytes.Contains(x.text, []byte(tried.Old)) {
			return tried, true
		}
	}
	return e, false
}

// find returns where Old is in data.
func (e edit) find(data []byte) (int, error) {
	at := bytes.Index(data, []byte(e.Old))
	switch {
	case at < 0:
		return 0, errors.New("its old text is not in the file, as when it has a masked secret")
	case bytes.Contains(data[at+1:], []byte(e.Old)):
		return 0, errors.New("its old text occurs more than once in the file")
	}
	return at, nil
}

// source is a file as it was when a part of it was released.
type source struct {
	whole    []byte
	released []byte
	offset   int // of released
}

func (x excerpt) source() (source, error) {
	whole, err := x.Whole()
	s := source{whole: whole, released: x.text}
	for line := int64(1); line < x.Spec.From; line++ {
		s.offset += bytes.IndexByte(whole[s.offset:], '\n') + 1
	}
	return s, err
}

func (s source) digest() string { return folder.File{Exists: true, Data: s.whole}.Digest() }

// gave reports whether the edit's one place in the file is a place that the agent was shown.
// A mask's asterisks, say, may stand for real ones in a part that it was not.
func (s source) gave(e edit) bool {
	at, err := e.find(s.whole)
	at -= s.offset
	return err == nil && at >= 0 && at <= len(s.released) && bytes.HasPrefix(s.released[at:], []byte(e.Old))
}

// apply makes all the edits at once. Each must lie in what one of the sources released.
func apply(edits []edit, data []byte, sources []source) ([]byte, error) {
	type placed struct {
		edit
		at int
	}
	var places []placed
	for i, e := range edits {
		at, err := e.find(data)
		if err == nil && !slices.ContainsFunc(sources, func(s source) bool { return s.gave(e) }) {
			err = errors.New("its old text matches a part of the file that was not released to this agent")
		}
		if err != nil {
			return nil, fmt.Errorf("edit %d: %w", i+1, err)
		}
		places = append(places, placed{e, at})
	}
	slices.SortFunc(places, func(a, b placed) int { return cmp.Compare(a.at, b.at) })
	edited, done := []byte{}, 0
	for _, p := range places {
		if p.at < done {
			return nil, errors.New("two of its edits overlap")
		}
		edited, done = append(append(edited, data[done:p.at]...), p.New...), p.at+len(p.Old)
	}
	return append(edited, data[done:]...), nil
}
