package experiment

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Sketch is a manifest as the init form asks for it. Parameters holds one on each line:
//
//	x = 1..10               a range
//	rate = 0.1..0.5 by 0.1  a range with its step
//	method = adam, sgd      a string list
//	shuffle = bool          true, then false
//	data = train.csv        a constant
type Sketch struct {
	Name, Parameters, TrialResult, Executable string
	Format                                    Format
}

// Manifest builds the manifest. Its error is the first fault, without a line.
func (s Sketch) Manifest() (*Experiment, error) {
	params := &yaml.Node{Kind: yaml.SequenceNode}
	seen := map[string]bool{}
	for line := range strings.Lines(s.Parameters) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		p, err := sketchParam(line)
		if err != nil {
			return nil, err
		}
		if seen[p.name] {
			return nil, fmt.Errorf("%.40q is given twice", p.name)
		}
		seen[p.name] = true
		params.Content = append(params.Content, p.node())
	}
	root := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{word("hyperparameters"), params}}
	put(root, "name", stringValue(s.Name))
	put(root, "trialResult", stringValue(s.TrialResult))
	put(root, "experimentExecutable", stringValue(s.Executable))
	put(root, "configFileFormat", stringValue(string(s.Format)))
	m, err := Parse(encode(root))
	if faults, ok := errors.AsType[Faults](err); ok {
		return nil, errors.New(faults[0].Message)
	}
	return m, err
}

var sketchRange = pattern(`^([-+]?\.?\d\S*?)\s*\.\.\s*(\S*)(?:\s+by\s+(\S+))?(.*)$`)

func sketchParam(line string) (param, error) {
	name, spec, _ := strings.Cut(line, "=")
	p := param{name: strings.TrimSpace(name), fallback: intValue(-1)}
	spec = strings.TrimSpace(spec)
	switch ends := sketchRange().FindStringSubmatch(spec); {
	case spec == "":
		return p, fmt.Errorf("%.40q needs values, such as name = 1..10", p.name)
	case ends != nil && ends[4] != "":
		return p, fmt.Errorf("%.40q: write a range as 1..10, or 0.1..0.5 by 0.1", p.name)
	case ends != nil:
		if p.sketchSpan(ends[1], ends[2], ends[3]); p.typ == typeFloat && ends[3] == "" {
			return p, fmt.Errorf("%.40q needs a step, such as 0.1..0.5 by 0.1", p.name)
		}
	case spec == typeBool:
		p.typ, p.fallback = typeBool, boolValue(true)
	case strings.Contains(spec, ","):
		p.typ = typeStringList
		for item := range strings.SplitSeq(spec, ",") {
			if item = strings.TrimSpace(item); item != "" {
				p.values = append(p.values, stringValue(item))
			}
		}
	case decimal().MatchString(spec):
		p.sketchSpan(spec, spec, "")
	default:
		p.typ, p.fallback = typeString, stringValue(spec)
	}
	return p, nil
}

// sketchSpan sets only the numbers' spelling, which is all that node writes.
func (p *param) sketchSpan(low, high, step string) {
	if p.typ = typeInteger; strings.ContainsAny(low+high+step, ".eE") {
		p.typ = typeFloat
	}
	if step == "" {
		step = "1"
	}
	p.span.min.source, p.span.max.source, p.span.step.source = plainValue(low), plainValue(high), plainValue(step)
	p.span.fallback.source = p.fallback
}
