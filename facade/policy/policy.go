// Package policy says what an agent may do unasked, and counts what it has used.
package policy

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// Preset is how much an agent may do without approval.
type Preset string

// The presets.
const (
	Scoped     Preset = "scoped"     // run staged bundles within the limits, and change its own experiments
	Controlled Preset = "controlled" // every change on the server needs approval
)

// Pairing is what an unpaired agent may do.
type Pairing string

// The pairing settings.
const (
	PairingOptional Pairing = "optional" // anything that a paired one may
	PairingRelease  Pairing = "release"  // anything but receive artifacts
	PairingAlways   Pairing = "always"   // nothing
)

// Policy binds every agent of a home.
type Policy struct {
	Preset  Preset  `json:"preset" yaml:"preset"`
	Pairing Pairing `json:"pairing" yaml:"pairing"`
	Limits  Limits  `json:"limits" yaml:"-"`
	Slurm   *Slurm  `json:"slurm,omitzero" yaml:"slurm"` // nil runs trials on this machine
	OAuth   OAuth   `json:"oauth,omitzero" yaml:"oauth"`

	Resources Resources `json:"resources,omitempty" yaml:"resources"`
}

// Limits count per home, so that a new name gains nothing.
type Limits struct {
	CallsPerSecond        int64 `json:"calls_per_second"`
	ServerCallsPerHour    int64 `json:"server_calls_per_hour"`
	TrialsPerExperiment   int64 `json:"trials_per_experiment"`
	TrialsPerDay          int64 `json:"trials_per_day"`
	RunningExperiments    int64 `json:"running_experiments"`
	UnreviewedExperiments int64 `json:"unreviewed_experiments"`
	HeldArtifacts         int64 `json:"held_artifacts"`
	HeldMiB               int64 `json:"held_mib"`
	Workers               int64 `json:"workers"`
}

// Default is the policy of a new home, and what a policy file's missing keys mean.
func Default() Policy {
	return Policy{Preset: Scoped, Pairing: PairingOptional, Limits: Limits{
		CallsPerSecond: 50, ServerCallsPerHour: 1000, TrialsPerExperiment: 10_000, TrialsPerDay: 50_000,
		RunningExperiments: 4, UnreviewedExperiments: 20, HeldArtifacts: 100, HeldMiB: 4096,
	}}
}

// UnmarshalJSONFrom gives its default to a limit that is newer than the stored policy.
func (l *Limits) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type stored Limits
	*l = Default().Limits
	return json.UnmarshalDecode(decoder, (*stored)(l))
}

// Limit is one of Limits, for a file or a form to set.
type Limit struct {
	Key, Doc string
	Value    *int64
}

// All lists the limits, pointing into l.
func (l *Limits) All() []Limit {
	return []Limit{
		{"calls_per_second", "Tool calls a second", &l.CallsPerSecond},
		{"server_calls_per_hour", "Requests to a server an hour", &l.ServerCallsPerHour},
		{"trials_per_experiment", "Trials in one experiment", &l.TrialsPerExperiment},
		{"trials_per_day", "Trials submitted in 24 hours", &l.TrialsPerDay},
		{"running_experiments", "Experiments running at once", &l.RunningExperiments},
		{"unreviewed_experiments", "Starts between two releases", &l.UnreviewedExperiments},
		{"held_artifacts", "Artifacts waiting for review", &l.HeldArtifacts},
		{"held_mib", "MiB of artifacts waiting for review", &l.HeldMiB},
		{"workers", "Local trials at once (0: all cores)", &l.Workers},
	}
}

const (
	maxLimit = 1_000_000_000
	maxFile  = 64 << 10
)

// Set takes the limit's value from text.
func (l Limit) Set(text string) error {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		n = -1
	}
	if err := l.check(n); err != nil {
		return err
	}
	*l.Value = n
	return nil
}

func (l Limit) check(n int64) error {
	if n < 0 || n > maxLimit {
		return fmt.Errorf("%s must be a whole number from 0 to %d", l.Key, maxLimit)
	}
	return nil
}

// String gives the whole policy on one line.
func (p Policy) String() string {
	text := fmt.Sprintf("preset=%s pairing=%s", p.Preset, p.Pairing)
	for _, l := range p.Limits.All() {
		text += fmt.Sprintf(" %s=%d", l.Key, *l.Value)
	}
	if len(p.Resources) > 0 {
		text += " resources=" + strings.Join(p.Resources.Names(), ",")
	}
	return text + p.Slurm.describe() + p.OAuth.describe()
}

// Equal reports whether two policies would be stored alike.
func (p Policy) Equal(other Policy) bool {
	a, errA := json.Marshal(p, json.Deterministic(true))
	b, errB := json.Marshal(other, json.Deterministic(true))
	return errA == nil && errB == nil && string(a) == string(b)
}

// Check reports every fault of p.
func (p Policy) Check() error {
	faults := []error{p.Slurm.check(), p.OAuth.check(), p.Resources.check()}
	if p.Preset != Scoped && p.Preset != Controlled {
		faults = append(faults, errors.New("preset must be scoped or controlled"))
	}
	if !slices.Contains([]Pairing{PairingOptional, PairingRelease, PairingAlways}, p.Pairing) {
		faults = append(faults, errors.New("pairing must be optional, release or always"))
	}
	for _, l := range p.Limits.All() {
		faults = append(faults, l.check(*l.Value))
	}
	return errors.Join(faults...)
}

// Read parses a policy file. Missing keys keep their defaults; unknown keys are errors.
func Read(r io.Reader) (Policy, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if err != nil {
		return Policy{}, err
	}
	if len(data) > maxFile {
		return Policy{}, errors.New("a policy file is at most 64 KiB")
	}
	file := struct {
		Policy  `yaml:",inline"`
		Limits  map[string]yaml.Node `yaml:"limits"`
		Unknown map[string]yaml.Node `yaml:",inline"`
	}{Policy: Default()}
	decoder := yaml.NewDecoder(strings.NewReader(string(data)))
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return Policy{}, err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return Policy{}, errors.New("a policy file holds one YAML document")
	}
	var faults []string
	for _, l := range file.Policy.Limits.All() {
		if node, ok := file.Limits[l.Key]; ok {
			if err := l.Set(node.Value); err != nil {
				faults = append(faults, fmt.Sprintf("line %d: %v", node.Line, err))
			}
			delete(file.Limits, l.Key)
		}
	}
	for _, unknown := range []map[string]yaml.Node{file.Unknown, file.Limits} {
		for key, node := range unknown {
			faults = append(faults, fmt.Sprintf("line %d: unknown key %q", node.Line, key))
		}
	}
	slices.Sort(faults)
	if err := file.Check(); err != nil {
		faults = append(faults, err.Error())
	}
	if faults != nil {
		return Policy{}, errors.New(strings.Join(faults, "\n"))
	}
	return file.Policy, nil
}
