package gateway

import (
	"context"
	"testing"

	"glados-agent/facade/tools"
)

// namingCaller answers with who called.
type namingCaller struct{ Caller }

func (namingCaller) Refuse(string, string) {}

func (namingCaller) Call(_ context.Context, who tools.Identity, tool string, _ []byte) ([]byte, *tools.Failure) {
	return []byte(tool + " " + who.Name + " " + who.Event + " " + who.CallKey), nil
}

func TestAMachineCallsOnlyAsItsOwnAgents(t *testing.T) {
	const event = " 0123456789abcdef fedcba9876543210"
	for label, want := range map[string]string{
		"call get_access claude" + event:         "get_access claude@laptop" + event,
		"call get_access claude@other" + event:   "",
		"call get_access (operator)" + event:     "",
		"call get_access " + event:               "",
		"call get_access claude" + event + "\n":  "",
		"call get_access claude not-an-event-id": "",
		"get_access":                             "",
	} {
		_, run := machineCall(namingCaller{}, tools.Identity{Name: "@laptop"}, label)
		if got, failure := run(t.Context(), label, nil); string(got) != want || (failure == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", label, got, failure)
		}
	}
}
