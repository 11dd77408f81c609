package doctor

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"glados-agent/internal/engine"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/experiment"
)

// slurmPatience covers two calls of squeue, so a job that fails without a word is explained.
const slurmPatience = 75 * time.Second

const slurmProbe = "command: [sh, -c, 'echo reached=1']\nmethod: grid\nmetric: {name: reached}\nparameters: {x: {value: 1}}\n"

// checkSlurm runs one short job, if the policy has a slurm key.
func checkSlurm(ctx context.Context, s Setup) []Finding {
	const subject = "slurm"
	if !engine.UsesSlurm(s.Gateway.Home) {
		if _, err := exec.LookPath("sbatch"); err == nil {
			return []Finding{{Note, subject, "sbatch is on PATH, and trials run on this machine", "on a login node, add a slurm key to the policy: see docs/slurm.md"}}
		}
		return nil
	}
	if s.Unattended {
		return []Finding{{Note, subject, "not checked without the passphrase", "run doctor in a terminal, or pass --passphrase-file FILE"}}
	}
	config, err := s.Slurm()
	if err != nil {
		return []Finding{faultOf(subject, err)}
	} else if config == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, slurmPatience)
	defer cancel()
	var last slurm.Job
	job, err := probeJob()
	var tried engine.Tried
	if err == nil {
		tried, err = engine.TryOnSlurm(ctx, s.Gateway.Home, *config, job, engine.Watcher{Job: func(j slurm.Job) { last = j }})
	}
	ran := fmt.Sprintf("job %s ran a trial on %s, with %s", last.ID, tried.Node, tried.Sandbox)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return []Finding{{Warning, subject, fmt.Sprintf("cancelled after %v: %s", slurmPatience, last), `"glados-agent try PATH" waits for as long as it takes`}}
	case err != nil:
		return []Finding{{Fault, subject, err.Error(), "check the policy's slurm options, and see docs/slurm.md"}}
	case !tried.Passed:
		return []Finding{{Fault, subject, fmt.Sprintf("a trial on %s failed: %s", tried.Node, tried.Cause), "see docs/slurm.md"}}
	case !tried.Sandbox.Landlock || !tried.Sandbox.Network || !tried.Sandbox.Namespaces:
		return []Finding{{Warning, subject, ran, "ask the site for Landlock and user namespaces on its nodes, or stage only programs that you trust"}}
	}
	return []Finding{{OK, subject, ran, ""}}
}

func probeJob() (engine.Job, error) {
	var empty bytes.Buffer
	m, err := experiment.Parse([]byte(slurmProbe))
	err = errors.Join(err, zip.NewWriter(&empty).Close())
	return engine.Job{Experiment: m, Zip: io.NewSectionReader(bytes.NewReader(empty.Bytes()), 0, int64(empty.Len()))}, err
}
