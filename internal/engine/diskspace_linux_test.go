package engine

import (
	"fmt"
	"testing"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/testkit"
)

func TestFullDiskPausesTheRun(t *testing.T) {
	if !testkit.OnSmallDisk(t) {
		return
	}
	t.Run("from the start", func(t *testing.T) {
		l := newLab(t, Config{})
		free := testkit.FillDisk(t, 1_540_000)
		id := l.start(shell("head -c 2000000 /dev/zero >big || exit"+writeX), sweep("main.sh", 1))
		l.waitForLine(id, "the disk is full (1.5 MB left under the home)")
		free()
		l.wantResults(l.finish(id, glados.Completed), oneRow)
	})
	for name, script := range map[string]string{
		"a file":                 "head -c 2000000 /dev/zero >big 2>/dev/null || exit",
		"a file that is removed": "head -c 2000000 /dev/zero >big || { rm big; exit 1; }",
		"an error ignored":       "printf 'h\\n1' >r.csv; head -c 2000000 /dev/zero >big 2>/dev/null || { printf 'h\\n7' 1<>r.csv; exit 0; }",
		"stdout":                 "head -c 2000000 /dev/zero",
		"the spool":              "head -c 900000 /dev/zero",
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			l := newLab(t, Config{Access: s.access})
			id := l.start(shell(fmt.Sprintf("[ $(cat %[1]s/word) = old ] && cat %[1]s/pipe\n", s)+script+writeX), sweep("main.sh", 1))
			pipe := s.hold(t)
			s.say("new")
			free := testkit.FillDisk(t, 1_500_000)
			l.check(pipe.Close())
			l.waitForLine(id, "the disk is full")
			free()
			l.wantResults(l.finish(id, glados.Completed), oneRow)
		})
	}
}

func TestTrialThatFillsTheDiskFailsAlone(t *testing.T) {
	if !testkit.OnSmallDisk(t) {
		return
	}
	l := newLab(t, Config{Workers: 3})
	id := l.complete(shell(`case $x in
1) cat /dev/zero >big; sleep 0.2; exit 1;;
3) cat /dev/zero >big || { rm big; exit 1; };;
5) head -c 50000000 /dev/zero;;
*) sleep 0.1; head -c 100000 /dev/zero >small 2>/dev/null || exit;;
esac`+writeX), sweep("main.sh", 6))
	l.wantResults(id, "Experiment Run,h,x,Trial Status\n0,,1,failed\n1,2,2,passed\n2,,3,failed\n3,4,4,passed\n4,,5,failed\n5,6,6,passed\n")
	l.wantLog(id, "Trial#0 failed: it filled the disk", "Trial#4 failed: it filled the disk", "Trial#2 failed")
}
