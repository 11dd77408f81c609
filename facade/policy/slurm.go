package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Slurm has the engine run its trials on a cluster.
type Slurm struct {
	// Jobs is how many batch jobs may exist at once.
	Jobs int `json:"jobs"`
	// Options are given to sbatch, each as one argument.
	Options []string `json:"options,omitempty"`
}

const (
	defaultSlurmJobs = 4
	maxSlurmJobs     = 500
)

// UnmarshalYAML refuses unknown keys.
func (s *Slurm) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: slurm must be a mapping, such as {jobs: 4, options: [--partition=gpu]}", node.Line)
	}
	*s = Slurm{Jobs: defaultSlurmJobs}
	var fields map[string]yaml.Node
	if err := node.Decode(&fields); err != nil {
		return err
	}
	for key, value := range fields {
		switch key {
		case "jobs":
			if value.ShortTag() != "!!int" || value.Decode(&s.Jobs) != nil {
				s.Jobs = 0 // which check refuses
			}
		case "options":
			if value.Decode(&s.Options) != nil {
				return fmt.Errorf("line %d: slurm: options must be a list, such as [--partition=gpu, --time=04:00:00]", value.Line)
			}
		default:
			return fmt.Errorf("line %d: unknown key %q under slurm", value.Line, key)
		}
	}
	if len(s.Options) == 0 {
		s.Options = nil
	}
	return nil
}

// reservedOptions would change how many jobs there are, what they run, what they are told or where they print.
var reservedOptions = []string{
	"array", "chdir", "clusters", "error", "export", "export-file", "get-user-env", "help", "input", "job-name",
	"output", "parsable", "quiet", "test-only", "usage", "version", "wait", "wrap",
}

var (
	longOption = regexp.MustCompile(`^--([a-z][a-z0-9-]*)(=[^\x00-\x1f]*)?$`)
	// shortOption has the letters that take a value, and are not reserved.
	shortOption = regexp.MustCompile(`^-[AcCGLnNpqtwx][^\x00-\x20=]+$`)
)

func (s *Slurm) check() error {
	if s == nil {
		return nil
	}
	var faults []error
	if s.Jobs < 1 || s.Jobs > maxSlurmJobs {
		faults = append(faults, fmt.Errorf("slurm: jobs must be a whole number from 1 to %d", maxSlurmJobs))
	}
	for _, option := range s.Options {
		// sbatch takes any unique start of a name.
		switch long := longOption.FindStringSubmatch(option); {
		case long != nil && slices.ContainsFunc(reservedOptions, func(name string) bool { return strings.HasPrefix(name, long[1]) }):
			faults = append(faults, fmt.Errorf("slurm: the option %q cannot be used, since glados-agent decides that itself", option))
		case long == nil && !shortOption.MatchString(option):
			faults = append(faults, fmt.Errorf("slurm: write the option %q as --name=value, and quote one that holds a comma", option))
		}
	}
	return errors.Join(faults...)
}

// describe is the key's part of Policy.String.
func (s *Slurm) describe() string {
	if s == nil {
		return ""
	}
	return fmt.Sprintf(" slurm_jobs=%d slurm_options=%q", s.Jobs, s.Options)
}
