package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"glados-agent/internal/confine"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
)

const probeTimeout = 10 * time.Second

func checkHome(dir home.Dir, passphraseFile string) Finding {
	const subject = "home"
	path := string(dir)
	info, err := os.Stat(path)
	refusal := dir.Check(passphraseFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Finding{Note, subject, path + " does not exist yet", `run "glados-agent" to create it`}
	case err != nil:
		return Finding{Fault, subject, err.Error(), "choose another --home"}
	case !info.IsDir():
		return Finding{Fault, subject, path + " is not a folder", "choose another --home"}
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid():
		return Finding{Fault, subject, path + " belongs to another user", "run as that user, or choose another --home"}
	case refusal != nil:
		return faultOf(subject, refusal)
	case info.Mode().Perm() != 0o700:
		return Finding{Fault, subject, fmt.Sprintf("%s has mode %o, and should be yours alone", path, info.Mode().Perm()), hosts.ShellLine("chmod", "700", path)}
	}
	return Finding{OK, subject, path + " is private", ""}
}

func checkConsole(dir home.Dir, dial func(string) (*net.UnixConn, error)) Finding {
	conn, err := dial(dir.Socket())
	if err == nil {
		_ = conn.Close()
	}
	if err != nil {
		return Finding{Note, "broker", "not running, so agents get console_not_running", `run "glados-agent"`}
	}
	return Finding{OK, "broker", "running", ""}
}

func checkLogin(ctx context.Context, s Setup) Finding {
	const subject = "login and TLS"
	if _, err := os.Stat(s.Gateway.Home.Vault()); err == nil && s.Unattended {
		return Finding{Note, subject, "not checked without the passphrase", "run doctor in a terminal, or pass --passphrase-file FILE"}
	}
	summary, err := s.Login(ctx)
	switch {
	case errors.Is(err, home.ErrBusy):
		return Finding{Note, subject, "not checked, since another command has the home", "try again once that has ended"}
	case err != nil:
		return faultOf(subject, err)
	}
	return Finding{OK, subject, summary, ""}
}

func faultOf(subject string, err error) Finding {
	cause, remedy, _ := strings.Cut(err.Error(), "\nhint: ")
	return Finding{Fault, subject, cause, remedy}
}

func checkConfine(g hosts.Gateway) Finding {
	if unavailable, ok := errors.AsType[*confine.Unavailable](confine.Check(g)); ok {
		return Finding{Warning, "confine", unavailable.Cause + "\n" + confine.Unconfined, unavailable.Remedy}
	}
	return Finding{OK, "confine", "bubblewrap makes an isolated sandbox", ""}
}

func checkTrials(binary string) Finding {
	report := sandbox.Describe()
	if !report.Landlock || !report.Network {
		return Finding{Warning, "trial sandbox", report.String(), "use a kernel that has Landlock and allows user namespaces, or stage only programs that you trust"}
	}
	if !report.Namespaces {
		return Finding{Warning, "trial sandbox", report.String() + "\nWithout user namespaces, trials cannot use Python's multiprocessing, a loopback or CUDA.",
			confine.NamespacesRemedy("glados-agent", binary)}
	}
	return Finding{OK, "trial sandbox", report.String(), ""}
}

// checkPython runs python3 in a sandbox, since it may be a script of the user's.
func checkPython(ctx context.Context, dir home.Dir) Finding {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var version []byte
	python, err := exec.LookPath("python3")
	if err == nil {
		version, _, err = sandbox.Probe(ctx, string(dir), python, "--version")
	}
	if err != nil {
		return Finding{Warning, "python3", fmt.Sprintf("the embedded engine cannot run Python experiments: %v", err), "install Python 3, and put python3 on PATH"}
	}
	return Finding{OK, "python3", fmt.Sprintf("%.80s", strings.TrimSpace(string(version))), ""}
}
