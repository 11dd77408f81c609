package server

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

const (
	maxLabel = 1000 // bytes in a name, a tag or a file's name
	maxTags  = 100
)

var (
	logName = regexp.MustCompile(`^[0-9a-f]{1,64}$`)
	macText = regexp.MustCompile(`^[\w+/=-]{1,128}$`)
)

func notLabel(s string) bool {
	return strings.TrimSpace(s) == "" || len(s) > maxLabel || !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl)
}

func checkNothing(*call) error { return nil }

func checkExperiment(c *call) error {
	switch {
	case c.experiment == "":
		return invalid("the experiment's id is missing")
	case !glados.IsID(c.experiment):
		return glados.ErrNotFound
	}
	return nil
}

func checkQuery(c *call) error {
	switch {
	case c.experiment != "":
		return checkExperiment(c)
	case c.body.Title == "":
		return invalid(`exp_title is missing; "*" lists every experiment`)
	}
	return nil
}

func checkUpload(c *call) error {
	if c.program == nil || notLabel(c.program.FileName()) {
		return invalid(`the form needs a part "file" with a plain file name`)
	}
	return nil
}

func checkSubmission(c *call) (err error) {
	if c.fileID == "" || c.text == nil {
		return invalid(`the form needs the parts "execFileID" and "file"`)
	}
	if c.manifest, err = experiment.Parse(c.text); err != nil {
		return invalid(err.Error())
	}
	return nil
}

func checkChange(c *call) error {
	switch name, tags := c.body.Change.Name, c.body.Change.Tags; {
	case name == nil && tags == nil:
		return invalid("the change has neither a name nor tags")
	case name != nil && notLabel(*name):
		return invalid("the name must be one short line of text")
	case tags != nil && (len(*tags) > maxTags || slices.ContainsFunc(*tags, notLabel)):
		return invalid("there are too many tags, or one is not a short line of text")
	}
	return checkExperiment(c)
}

func checkHead(c *call) error {
	if head := c.body.Head; !logName.MatchString(head.Log) || !macText.MatchString(head.MAC) || head.Seq == 0 || head.Seq > math.MaxInt64 {
		return invalid("the head needs a log, a seq and a mac")
	}
	return nil
}
