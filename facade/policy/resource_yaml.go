package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// UnmarshalYAML refuses a key that the resource's kind does not have.
func (r *Resource) UnmarshalYAML(node *yaml.Node) (err error) {
	var given map[string]yaml.Node
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: a resource is a mapping, such as {folder: ~/thesis}", node.Line)
	} else if err := node.Decode(&given); err != nil {
		return err
	}
	for _, key := range []string{"command", "secrets", "actions"} {
		if list, ok := given[key]; ok && !isListOfText(&list) {
			err = errors.Join(err, fmt.Errorf("line %d: %s must be a list of words, such as [one, two]; put ~ or null in quotes", list.Line, key))
		}
	}
	type plain Resource
	if err != nil {
		return err
	} else if err := node.Decode((*plain)(r)); err != nil || r.Kind() == "" {
		return err
	}
	known := append([]string{string(r.Kind()), "description"}, keysOf[r.Kind()]...)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, key) {
			err = errors.Join(err, fmt.Errorf("line %d: unknown key %q; a %s takes %s", given[key].Line, key, r.Kind(), strings.Join(known, ", ")))
		}
	}
	return err
}

// isListOfText is false for a list with a null, which the decoder would drop.
func isListOfText(node *yaml.Node) bool {
	var items []*string
	return node.Decode(&items) == nil && !slices.Contains(items, nil)
}

// UnmarshalYAML takes a list of values, or a mapping with either values or min and max.
func (p *Parameter) UnmarshalYAML(node *yaml.Node) error {
	if isListOfText(node) {
		return node.Decode(&p.Values)
	}
	var given struct {
		Values   yaml.Node
		Min, Max string
		Unknown  map[string]yaml.Node `yaml:",inline"`
	}
	if node.Decode(&given) != nil || len(given.Unknown) > 0 || !given.Values.IsZero() && !isListOfText(&given.Values) {
		return fmt.Errorf("line %d: a parameter is a list, such as [val, test], or a range, such as {min: 1, max: 8}", node.Line)
	}
	if p.Min, p.Max = given.Min, given.Max; given.Values.IsZero() {
		return nil
	}
	return given.Values.Decode(&p.Values)
}
