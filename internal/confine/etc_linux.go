package confine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strings"
	"time"

	"glados-agent/internal/hosts"
	"glados-agent/internal/visible"
)

const (
	gitConfig  = "/etc/gitconfig"
	gitTimeout = 5 * time.Second
)

// madeFile is a file that the sandbox has in place of the system's.
type madeFile struct{ path, content string }

// etcFiles give the sandbox its user, Git its author, and ssh its way out.
func etcFiles(g hosts.Gateway, work string) []madeFile {
	name, private := userName(), g.Home.Confined(g.Agent)
	if strings.Contains(private, ":") {
		private = "/"
	}
	users, _ := os.ReadFile("/etc/passwd") // without them, the user's own entry is enough
	groups, _ := os.ReadFile("/etc/group")
	tunnel := strings.ReplaceAll(hosts.ShellLine(g.Binary, InsideCommand, TunnelCommand, "--home", string(g.Home), "--"), "%", "%%")
	return []madeFile{
		// A user from LDAP has no entry. Of two entries the first counts, and ssh takes the home from it.
		{"/etc/passwd", fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n%s", name, os.Getuid(), os.Getgid(), private, users)},
		{"/etc/group", fmt.Sprintf("%s\n%s:x:%d:\n", strings.TrimSpace(string(groups)), name, os.Getgid())},
		{gitConfig, gitAuthor(work)},
		{"/etc/ssh/ssh_config", "Host * !localhost !127.0.0.1 !::1\n\tProxyCommand " + tunnel + " '%h' %p\n"},
	}
}

var plainUserName = regexp.MustCompile(`^[\w.][\w.@\\-]*$`)

func userName() string {
	names := []string{os.Getenv("USER"), os.Getenv("LOGNAME")}
	if u, err := user.Current(); err == nil {
		names = append([]string{u.Username}, names...)
	}
	for _, name := range names {
		if plainUserName.MatchString(name) {
			return name
		}
	}
	return "user"
}

// gitAuthor is a Git config with the user's name and address, and none of their other settings, which may hold a token.
func gitAuthor(work string) string {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	config := "[user]\n"
	for _, key := range []string{"name", "email"} {
		git := exec.CommandContext(ctx, systemProgram("git"), "config", "--global", "--includes", "--get", "user."+key)
		git.Dir = work // the user's settings may depend on the folder
		if value, err := git.Output(); err == nil {
			quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(visible.Text(strings.TrimSpace(string(value))))
			config += "\t" + key + ` = "` + quoted + "\"\n"
		}
	}
	return config
}
