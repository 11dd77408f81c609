package nodes

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
)

// A text field of a node's reply may hold only what the same field could hold here.
type textRule func(string) bool

func oneOf(words string) textRule {
	allowed := strings.Fields(words)
	return func(s string) bool { return slices.Contains(allowed, s) }
}

func upTo(characters int) textRule {
	return func(s string) bool { return utf8.RuneCountInString(s) <= characters }
}

var (
	isToken      textRule = regexp.MustCompile(`^[\w.:-]{1,64}$`).MatchString
	isID         textRule = regexp.MustCompile(`^[a-z]{1,8}_[a-z2-7]{16}$`).MatchString
	isTool       textRule = regexp.MustCompile(`^[a-z]{1,12}_[a-z]{1,12}$`).MatchString
	isExperiment textRule = regexp.MustCompile(`^[0-9a-f]{24}$`).MatchString
	isNumber     textRule = regexp.MustCompile(`^[-+\d._eE]{1,200}$`).MatchString
	isOperate    textRule = regexp.MustCompile(`^operate:[\w.-]{1,48}$`).MatchString
	isOperators           = upTo(tools.MaxReply) // text that the node's operator chose to show
)

// textRules goes by a field's name, or by its parent's and its own. A field with no rule is never sound.
var textRules = map[string]textRule{
	"id": isExperiment, "experiment_id": isExperiment,
	"bundle_id": isID, "artifact_id": isID, "approval_id": isID, "job_id": isID, "tool": isTool,
	"resource_id": isToken, "request_id": isToken, "next_cursor": isToken, "earlier_view_cursor": isToken,
	"status":   oneOf("CREATED RUNNING COMPLETED CANCELLED ARCHIVED UNKNOWN"),
	"kind":     oneOf("results curves logs archive listing file status output folder command unit compose"),
	"actions":  oneOf("run start stop restart reload edit create delete"),
	"state":    oneOf("held released denied pending approved used"),
	"server":   oneOf("embedded stock glados-agent"),
	"supports": oneOf("update cancel delete remote_audit"),
	"preset":   oneOf("scoped controlled"),
	"pairing":  oneOf("optional release always"),
	"granted":  func(s string) bool { return slices.Contains(policy.Capabilities, policy.Capability(s)) || isOperate(s) },
	"nodes":    oneOf(""),
	"method":   oneOf("grid random bayes points"),
	"goal":     oneOf("minimize maximize"),
	"scale":    oneOf("log linear"),
	"type":     oneOf("integer float bool string stringlist"),
	"min":      isNumber, "max": isNumber, "step": isNumber,
	"name": upTo(1200), "description": upTo(1200), "metric": upTo(1200), "tags": upTo(256), "note": upTo(500),
	"bundles.name": isOperators, "parameters.name": isOperators, "default": isOperators, "values": isOperators,
	"view": isOperators, "content": isOperators,
}

// onlyReleased are the fields that an artifact has only once it is released.
var onlyReleased = []string{"content", "view"}

// sift cuts a node's reply to the fields of the tool's own type of reply. A field that is not sound is
// dropped if it is optional, and else the entry that holds it is. If that is the whole reply, sift returns nil.
func sift(f facade.Forwarded, agent string, raw []byte) []byte {
	if len(raw) > tools.MaxReply {
		return nil
	}
	// These fields of a reply only repeat what the caller knows.
	var arguments map[string]jsontext.Value
	_ = json.Unmarshal(f.Arguments, &arguments) // the gate has parsed them
	known := map[string]string{"agent": agent}
	for name, value := range arguments {
		var id string
		if strings.HasSuffix(name, "_id") && json.Unmarshal(value, &id) == nil && id != "" {
			known[name] = id
		}
	}
	if id, ok := known["experiment_id"]; ok {
		known["id"] = id
	}
	return siftObject(f.Tool.Reply, "", raw, known)
}

func siftObject(t reflect.Type, parent string, v jsontext.Value, known map[string]string) jsontext.Value {
	var members map[string]jsontext.Value
	if json.Unmarshal(v, &members) != nil || members == nil {
		return nil
	}
	var kept []string
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		rule := ruleFor(parent, name)
		if want, ok := known[name]; ok {
			rule = func(s string) bool { return s == want }
		}
		if slices.Contains(onlyReleased, name) && string(members["state"]) != `"released"` {
			continue
		}
		if value := siftValue(f.Type, name, members[name], rule); value != nil {
			kept = append(kept, strconv.Quote(name)+":"+string(value))
		} else if !strings.Contains(options, "omit") {
			return nil
		}
	}
	return jsontext.Value("{" + strings.Join(kept, ",") + "}")
}

func ruleFor(parent, name string) textRule {
	if rule, ok := textRules[parent+"."+name]; ok {
		return rule
	}
	return textRules[name]
}

// siftValue encodes the value anew, so that nothing passes in its spelling. It returns nil for one that is absent or not sound.
func siftValue(t reflect.Type, name string, v jsontext.Value, rule textRule) jsontext.Value {
	if len(v) == 0 || v.Kind() == 'n' {
		return nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return siftValue(t.Elem(), name, v, rule)
	case reflect.Struct:
		return siftObject(t, name, v, nil)
	case reflect.Slice:
		var all, kept []jsontext.Value
		if json.Unmarshal(v, &all) != nil {
			return nil
		}
		for _, element := range all {
			if element = siftValue(t.Elem(), name, element, rule); element != nil {
				kept = append(kept, element)
			}
		}
		return tools.Encode(kept)
	case reflect.String:
		return recode(v, rule)
	case reflect.Bool:
		return recode(v, func(bool) bool { return true })
	case reflect.Int, reflect.Int64:
		return recode(v, func(int64) bool { return true })
	}
	return nil
}

func recode[T any](v jsontext.Value, sound func(T) bool) jsontext.Value {
	var value T
	if sound == nil || json.Unmarshal(v, &value) != nil || !sound(value) {
		return nil
	}
	return tools.Encode(value)
}
