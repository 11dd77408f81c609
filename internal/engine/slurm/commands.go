package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"glados-agent/keys"
)

// commandTimeout is well above the time after which Slurm's commands give up on the controller by themselves.
const commandTimeout = 2 * time.Minute

// commandVariables are all that Slurm's commands get of this process's environment. A job gets none of them.
var commandVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH", "KRB5CCNAME", ConfigVar, "SLURM_CONF_SERVER", "SLURM_JWT",
	"SBATCH_ACCOUNT", "SBATCH_PARTITION", "SBATCH_QOS", "SBATCH_RESERVATION",
}

// ConfigVar names Slurm's configuration file, where that is not in its usual place.
const ConfigVar = "SLURM_CONF"

// call runs one of Slurm's commands. prepare, if not nil, gives it its input.
func call(ctx context.Context, prepare func(*exec.Cmd), name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/", []string{}, &stdout, &stderr, time.Second
	for _, variable := range commandVariables {
		if value, set := os.LookupEnv(variable); set {
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
	}
	if prepare != nil {
		prepare(cmd)
	}
	err := cmd.Run()
	if errors.Is(err, exec.ErrNotFound) {
		return "", Refusal(fmt.Sprintf("the policy has a slurm key, but there is no %s on PATH", name))
	} else if err != nil {
		return "", errors.New(cmp.Or(complaint(stderr.String()), name+": "+err.Error()))
	}
	return stdout.String(), nil
}

var complaintNoise = regexp.MustCompile(`(?m)^\S*s[a-z]+: (error: )?(Batch job submission failed: )?|^Try .* for more information$`)

// complaint puts what a command printed on one line.
func complaint(stderr string) string {
	lines := strings.FieldsFunc(complaintNoise.ReplaceAllString(stderr, ""), func(r rune) bool { return r == '\n' })
	return fmt.Sprintf("%.500s", strings.Join(slices.Compact(lines), "; "))
}

// Refusal is trouble that waiting does not cure. Its text is for the operator.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// IsRefusal reports whether err is a Refusal.
func IsRefusal(err error) bool {
	_, is := errors.AsType[Refusal](err)
	return is
}

// What sbatch says of a request that it has turned down, and of a failure that passes. After any other, there may be a job.
var (
	turnedDown = regexp.MustCompile(`(?i)invalid|unrecognized|ambiguous|an argument|not available|not be satisfied|denied|violates|exclusive|exceed|permitted|must |require`)
	passing    = regexp.MustCompile(`(?i)timed out|unable to contact|connect|credential|authentication|temporarily|try again|MaxSubmit`)
)

// submit returns the new job's id. The key goes through a pipe, and is the whole of the job's environment, beside Slurm's own variables.
func submit(ctx context.Context, name, script string, key keys.Secret, options []string) (string, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer r.Close()
	_, err = w.WriteString(keyVar + "=" + key.Reveal() + "\x00")
	if err = errors.Join(err, w.Close()); err != nil {
		return "", err
	}
	// An option that lacks its value takes the next word, so that is one that can be spared.
	args := slices.Concat([]string{"--parsable"}, options, []string{
		"--parsable", "--job-name=" + name, "--export-file=3", "--chdir=/", "--output=" + os.DevNull,
	})
	printed, err := call(ctx, func(cmd *exec.Cmd) { cmd.Stdin, cmd.ExtraFiles = strings.NewReader(script), []*os.File{r} }, "sbatch", args...)
	if err != nil && turnedDown.MatchString(err.Error()) && !passing.MatchString(err.Error()) {
		return "", Refusal("Slurm refused the job: " + err.Error())
	}
	return jobID.FindString(printed), err
}

// jobID finds the id among whatever a site's wrapper prints.
var jobID = regexp.MustCompile(`(?m)^\d+\b`)

// status is what the controller says of a job.
type status struct {
	id, state, partition, node, reason string
	restarts, exitCode                 int
	limit, elapsed                     time.Duration // only from inspect; a zero limit is none
}

// forgotten is the state of a job that the controller no longer has. By default, it ended more than Lag ago.
const forgotten = "FORGOTTEN"

// endStates are those from which a job does not go on by itself.
var endStates = []string{forgotten, "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}

func (s status) ended() bool { return slices.Contains(endStates, s.state) }

// list asks once for all the named jobs, ended ones too while the controller has them.
func list(ctx context.Context, names []string) (map[string]status, error) {
	printed, err := call(ctx, nil, "squeue", "--noheader", "--all", "--states=all", fmt.Sprint("--user=", os.Getuid()), "--name="+strings.Join(names, ","),
		"--Format=Name:200|,JobID:20|,State:30|,RestartCnt:10|,exit_code:10|,Partition:200|,NodeList:200|,Reason:200")
	jobs := map[string]status{}
	for line := range strings.Lines(printed) {
		f := strings.SplitN(line, "|", 8)
		if len(f) < 8 {
			return nil, fmt.Errorf("squeue printed a line that is not a job: %.80q", line) // else a job would pass for ended
		}
		for i := range f {
			f[i] = strings.TrimSpace(f[i])
		}
		restarts, _ := strconv.Atoi(f[3])
		waitStatus, _ := strconv.Atoi(f[4])
		jobs[f[0]] = status{id: f[1], state: f[2], restarts: restarts, exitCode: waitStatus >> 8, partition: f[5], node: f[6], reason: f[7]}
	}
	return jobs, err
}

// field is the first value of that name in what "scontrol show" printed.
func field(printed, name string) string {
	for _, word := range strings.Fields(printed) {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		}
	}
	return ""
}

// inspect asks about one job. It is called when the job is submitted, when it starts, and when it has ended and its place is needed.
func inspect(ctx context.Context, scontrol, id string) (status, error) {
	printed, err := call(ctx, nil, scontrol, "--oneliner", "show", "job", id)
	if err != nil && strings.Contains(err.Error(), "Invalid job id") {
		return status{id: id, state: forgotten}, nil
	}
	restarts, _ := strconv.Atoi(field(printed, "Restarts"))
	return status{
		id: id, state: field(printed, "JobState"), restarts: restarts, partition: field(printed, "Partition"), reason: field(printed, "Reason"),
		limit: parseTime(field(printed, "TimeLimit")), elapsed: parseTime(field(printed, "RunTime")),
	}, err
}

var slurmTime = regexp.MustCompile(`^(?:(\d+)-)?(\d+):(\d+):(\d+)$`)

// parseTime reads [days-]hours:minutes:seconds. A word, such as UNLIMITED, is 0.
func parseTime(text string) (d time.Duration) {
	if match := slurmTime.FindStringSubmatch(text); match != nil {
		for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
			n, _ := strconv.Atoi(match[i+1])
			d += time.Duration(n) * unit
		}
	}
	return d
}

// hopeless returns a Refusal for a job that Slurm has accepted and will never start.
func (s status) hopeless(ctx context.Context) error {
	const lowerTime = "; lower --time in the policy's slurm options"
	if s.state != "PENDING" || strings.Contains(s.partition, ",") { // the reason may hold for only one of several
		return nil
	}
	switch s.reason {
	case "PartitionConfig", "PartitionTimeLimit", "PartitionNodeLimit", "BadConstraints":
		printed, _ := call(ctx, nil, "scontrol", "--oneliner", "show", "partition", s.partition)
		most := field(printed, "MaxTime")
		if s.reason == "PartitionTimeLimit" || parseTime(most) > 0 && s.limit > parseTime(most) {
			return Refusal(fmt.Sprintf("the partition %s will never grant the job's time limit: it allows %s%s", s.partition, cmp.Or(most, "less"), lowerTime))
		}
		return Refusal(fmt.Sprintf("the partition %s will never grant the job's request (%s): check its CPUs, memory, GPUs, nodes and time limit", s.partition, s.reason))
	case "QOSMaxWallDurationPerJobLimit", "AssocMaxWallDurationPerJobLimit":
		return Refusal(fmt.Sprintf("your account will never be granted the job's time limit (%s)%s", s.reason, lowerTime))
	}
	return nil
}

func cancel(ctx context.Context, name string) error {
	_, err := call(ctx, nil, "scancel", fmt.Sprint("--user=", os.Getuid()), "--name="+name)
	return err
}
