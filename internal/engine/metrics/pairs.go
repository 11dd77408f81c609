package metrics

import "strings"

// maxNesting bounds the keys that are joined into one name.
const maxNesting = 16

type pair struct{ name, text string }

// pairScanner finds the labelled numbers in printed lines. It goes from number
// to number, and looks back from each for a name.
type pairScanner struct {
	wanted string   // the sweep's metric, which settles where a name begins
	keys   []string // of the dictionaries that are open, which may span lines

	// These describe the last line.
	line    string
	pairs   []pair
	step    step
	from    int // where the next name may begin
	callEnd int // where the arguments of a call, such as Linear(bias=0), end
}

// scan returns the line's pairs, which last until the next call.
func (s *pairScanner) scan(line string) []pair {
	if line[0] != ' ' && line[0] != '\t' {
		s.keys = s.keys[:0]
	}
	s.line, s.pairs, s.step, s.from, s.callEnd = line, s.pairs[:0], step{}, 0, 0
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == ':' && strings.HasPrefix(line[i:], "://"):
			for i < len(line) && line[i] != ' ' && line[i] != '"' && line[i] != '\'' {
				i++
			}
			s.from = i
		case c == ':' || c == '=':
			i = s.afterSign(i)
		case c == ' ' && i+1 < len(line) && (isDigit(line[i+1]) || line[i+1] == '-' || line[i+1] == '[' || line[i+1] == 'n'):
			i = s.afterSpace(i)
		case c == '(' && i > s.callEnd && isWordByte(line[i-1]):
			s.callEnd = i + closing(line[i:])
		case c == '{':
			s.open(i)
		case c == '}' && len(s.keys) > 0:
			s.keys = s.keys[:len(s.keys)-1]
		}
	}
	return s.pairs
}

// open notes a dictionary's key, if it has one.
func (s *pairScanner) open(at int) {
	label, _ := strings.CutSuffix(strings.TrimRight(s.line[s.from:at], " ["), ":")
	key, _ := quotedKey(label)
	if s.from = at; len(s.keys) <= maxNesting {
		s.keys = append(s.keys, strings.Clone(key))
	}
}

// afterSign reads "name: value" or "name=value", and returns the last position that it used.
func (s *pairScanner) afterSign(at int) int {
	rest := strings.TrimLeft(s.line[at+1:], " \t")
	start := len(s.line) - len(rest)
	label := strings.TrimRight(s.line[s.from:at], " \t")
	text, length := leadingValue(rest)
	if length == 0 {
		if rest != "" && (isDigit(rest[0]) || rest[0] == '[') {
			s.offerCount(lastWord(label), rest)
		}
		return at
	}
	name, quoted := quotedKey(label)
	if quoted {
		name = s.nested(name)
	} else {
		name = nameBefore(label, s.line[at] == ':' || len(s.pairs) > 0, s.wanted)
	}
	// Both cuda:0 and Linear(in_features=784) have the form of a metric.
	doubtful := s.line[at] == ':' && start == at+1 && !strings.Contains(text, ".") || at < s.callEnd
	if rank := stepRank(lastWord(name)); rank > 0 && !strings.Contains(strings.ToLower(name), "best") && at >= s.callEnd {
		s.step.offer(text, rank)
	} else if doubtful && !quoted && !s.isLikely(name) {
		name = ""
	}
	return s.add(name, text, start+length)
}

// afterSpace reads "Epoch 3", "val loss 0.31", "acc 54%" and a table's row, and returns the last position that it used.
func (s *pairScanner) afterSpace(at int) int {
	rest := s.line[at+1:]
	label := trimRuleRight(s.line[s.from:at])
	word := lastWord(label)
	if word == "" || s.offerCount(word, rest) || !s.isLikely(word) && !strings.HasSuffix(s.wanted, " "+word) {
		return at
	}
	text, length := leadingValue(rest)
	// A whole number with no percent sign is more often a count, as in "loss 3 of 5".
	if length == 0 || !strings.ContainsAny(rest[:length], ".%") && text != "nan" {
		return at
	}
	return s.add(nameBefore(label, len(s.pairs) > 0, s.wanted), text, at+1+length)
}

// offerCount takes the step from the likes of "Epoch 3/10" and "Step [100/600]".
func (s *pairScanner) offerCount(word, rest string) bool {
	rank := stepRank(word)
	if rank == 0 {
		return false
	}
	rest = strings.TrimLeft(rest, "[ ")
	n := digits(rest)
	if rank == iterationRank && strings.HasPrefix(rest[n:], "/") {
		rank = batchRank
	}
	s.step.offer(rest[:n], rank)
	return true
}

func (s *pairScanner) add(name, text string, end int) int {
	if name != "" && len(s.pairs) < 2*MaxNames || name != "" && name == s.wanted {
		s.pairs = append(s.pairs, pair{name, text})
	}
	s.from = end
	return end - 1
}

func (s *pairScanner) isLikely(name string) bool { return name == s.wanted || Goal(name) != Unknown }

// nested names a key "outer.inner".
func (s *pairScanner) nested(name string) string {
	for i := len(s.keys) - 1; i >= 0; i-- {
		if s.keys[i] != "" {
			name = s.keys[i] + "." + name
		}
	}
	return name
}

// quotedKey returns what is between the quotes that label ends with.
func quotedKey(label string) (string, bool) {
	last := len(label) - 1
	if last < 1 || label[last] != '"' && label[last] != '\'' {
		return "", false
	}
	label = label[max(0, last-maxName-1):]
	last = len(label) - 1
	start := strings.LastIndexByte(label[:last], label[last])
	if start < 0 {
		return "", false
	}
	return label[start+1 : last], true
}
