package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/test/daemons/slurm/slurmtest"
	"glados-agent/internal/test/testkit"
)

// BenchmarkSlurm runs itself again in a private network, where it prints its two times.
func BenchmarkSlurm(b *testing.B) {
	const format = "times: %d %d\n"
	if slurmtest.Isolated() {
		cluster := slurmtest.Start(b)
		source := testkit.Project(b, map[string]string{
			"main.sh":     "#!/bin/sh\necho loss=$1\n",
			"sweep.yaml":  "program: main.sh\ncommand: ['${program}', '${x}']\nmethod: grid\nmetric: {name: loss}\nparameters: {x: {min: 0, max: 99}}\n",
			"policy.yaml": "slurm: {jobs: 4}\n",
		})
		fmt.Printf(format, slurmSweepTime(b, cluster, source), jobArrayTime(b, cluster, source))
		return
	}
	isolated, err := slurmtest.Isolate("-test.run=^$", "-test.bench=^BenchmarkSlurm$", "-test.benchtime=1x", "-proxy=false")
	if err != nil {
		skip(b, err.Error())
	}
	var ours, array time.Duration
	printed := run(b, isolated)
	_, err = fmt.Sscanf(printed[max(strings.Index(printed, "times:"), 0):], format, &ours, &array)
	must(b, err)
	report("100 short trials on 4 slots of Slurm", took(ours), took(array), "job array", atMost(0.2))
}

func slurmSweepTime(b *testing.B, cluster *slurmtest.Cluster, source string) time.Duration {
	name, value, _ := strings.Cut(cluster.Env(), "=")
	b.Setenv(name, value)
	h := testkit.NewHome(b)
	h.Headless("--policy", filepath.Join(source, "policy.yaml"))
	began := time.Now()
	outcome := run(b, h.Command("run", source))
	elapsed := time.Since(began)
	if cluster.AwaitNoJobs(); !strings.Contains(outcome, "100 of 100 trials passed") || len(cluster.Jobs("all")) == 0 {
		b.Fatal(outcome)
	}
	return elapsed
}

func jobArrayTime(b *testing.B, cluster *slurmtest.Cluster, source string) time.Duration {
	outputs, began := b.TempDir(), time.Now()
	cluster.Run("sbatch", "--array=0-99", "--chdir="+source, "--output="+os.DevNull, "--wrap=./main.sh $SLURM_ARRAY_TASK_ID >"+outputs+"/$SLURM_ARRAY_TASK_ID")
	for {
		written, err := os.ReadDir(outputs)
		if must(b, err); len(written) == 100 {
			return time.Since(began)
		}
		if time.Since(began) > 10*time.Minute {
			b.Fatalf("the array ran %d of 100 tasks", len(written))
		}
		time.Sleep(20 * time.Millisecond)
	}
}
