package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// Unit is the name of a systemd unit: the user's own if they have one of that name, and else the system's.
type Unit string

// manager is one way to reach a systemd.
type manager struct {
	socket string
	user   bool
	direct bool // the socket is systemd's own, and no bus
}

func managers() []manager {
	private, userBus, systemBus := home.SystemdSockets()
	return []manager{{socket: private, user: true, direct: true}, {socket: userBus, user: true}, {socket: systemBus}}
}

func (m manager) dial(ctx context.Context) (*systemd.Conn, error) {
	return systemd.NewConnection(func() (*dbus.Conn, error) {
		conn, err := dbus.Dial("unix:path="+dbus.EscapeBusAddressValue(m.socket), dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if err = conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))}); err == nil && !m.direct {
			err = conn.Hello()
		}
		if err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return conn, nil
	})
}

// with calls do with the manager that has the unit.
func (u Unit) with(ctx context.Context, do func(*systemd.Conn, manager) error) error {
	failure := errors.New("no systemd runs here")
	for _, m := range managers() {
		if !tree.Exists(m.socket) {
			continue
		}
		var state *systemd.Property
		conn, err := m.dial(ctx)
		if err == nil {
			defer conn.Close()
			state, err = conn.GetUnitPropertyContext(ctx, string(u), "LoadState")
		}
		switch {
		case err != nil && m.direct: // the unit may be the user's, so the system's of that name must not stand in
			return fmt.Errorf("asking your systemd: %w", err)
		case err != nil:
			failure = fmt.Errorf("asking systemd at %s: %w", m.socket, err)
		case state.Value.Value() == "not-found":
			failure = fmt.Errorf("systemd has no unit %s", u)
		default:
			return do(conn, m)
		}
	}
	return failure
}

// shown are the only properties that a status has.
var shown = []string{
	"Id", "Description", "LoadState", "UnitFileState", "ActiveState", "SubState", "Result", "StateChangeTimestamp",
	"MainPID", "ExecMainStatus", "NRestarts", "TasksCurrent", "MemoryCurrent",
}

// Status implements Service.
func (u Unit) Status(ctx context.Context, w io.Writer) error {
	return u.with(ctx, func(conn *systemd.Conn, m manager) error {
		properties, err := conn.GetAllPropertiesContext(ctx, string(u))
		if err != nil {
			return err
		}
		fmt.Fprintln(w, "Manager:", map[bool]string{true: "user", false: "system"}[m.user])
		for _, name := range shown {
			value, known := properties[name]
			if n, ok := value.(uint64); ok && strings.HasSuffix(name, "Timestamp") {
				value, known = time.UnixMicro(int64(n)).UTC().Format(time.RFC3339), n > 0
			} else if ok && n == math.MaxUint64 {
				known = false
			}
			if known {
				fmt.Fprintf(w, "%s: %v\n", name, value)
			}
		}
		return nil
	})
}

// Logs implements Service. The journal has no D-Bus API, and its library needs cgo, so this runs journalctl.
func (u Unit) Logs(ctx context.Context, w io.Writer) error {
	return u.with(ctx, func(_ *systemd.Conn, m manager) error {
		program, unit := "/usr/bin/journalctl", "--unit="
		if nixOS := "/run/current-system/sw/bin/journalctl"; tree.Exists(nixOS) {
			program = nixOS
		}
		if m.user {
			unit = "--user-unit="
		}
		cmd := exec.CommandContext(ctx, program, unit+string(u), "--lines="+strconv.Itoa(LogLines), "--no-pager", "--no-hostname", "--output=short-iso")
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{"LANG=C.UTF-8"}, w, w
		return cmd.Run()
	})
}

// Act implements Service.
func (u Unit) Act(ctx context.Context, w io.Writer, action string, proceed func() error) error {
	return u.with(ctx, func(conn *systemd.Conn, _ manager) error {
		ask := map[string]func(context.Context, string, string, chan<- string) (int, error){
			"start": conn.StartUnitContext, "stop": conn.StopUnitContext, "restart": conn.RestartUnitContext, "reload": conn.ReloadUnitContext,
		}[action]
		if err := proceed(); err != nil {
			return err
		}
		ended := make(chan string, 1)
		if _, err := ask(ctx, string(u), "replace", ended); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case result := <-ended:
			if fmt.Fprintf(w, "%s %s: %s\n", action, u, result); result != "done" {
				return fmt.Errorf("systemd's job ended as %q", result)
			}
			return nil
		}
	})
}
