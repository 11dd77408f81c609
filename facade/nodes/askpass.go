package nodes

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"glados-agent/facade/gateway"
)

// ssh has no terminal, so for each prompt it runs this program, which inherits its standard error: a
// socket of the broker's. That process sends a new socket through that one, and asks on the new one. So there is
// no address at which another process could ask or listen, and a node, which can write only bytes there, cannot either.

const (
	askpassEnv = "GLADOS_AGENT_ASKPASS"
	maxPrompt  = 4 << 10
	maxTold    = 16 << 10 // of ssh's standard error, during one sign-in
)

// Helper returns this process's work if ssh started it, for a prompt or as its shell, and otherwise nil.
func Helper() func() error {
	switch {
	case os.Getenv(askpassEnv) != "" && len(os.Args) == 2:
		return askpass
	case os.Getenv(shellEnv) != "" && len(os.Args) == 3 && os.Args[1] == "-c":
		return runInShell
	}
	return nil
}

// askpass has the broker put the prompt to the operator, and prints the answer for ssh.
func askpass() error {
	conn, theirs, err := connectedPair()
	if err != nil {
		return err
	}
	err = syscall.Sendmsg(syscall.Stderr, []byte("\n"), syscall.UnixRights(int(theirs.Fd())), nil, 0)
	if err := errors.Join(err, theirs.Close()); err != nil {
		return err
	}
	_, err = io.WriteString(conn, os.Getenv("SSH_ASKPASS_PROMPT")+"\n"+os.Args[1])
	if err := errors.Join(err, conn.CloseWrite()); err != nil {
		return err
	}
	answer, err := io.ReadAll(conn)
	if err != nil || len(answer) == 0 {
		return errors.New("the prompt was not answered")
	}
	_, err = os.Stdout.Write(answer)
	return err
}

// Operator is the person who signs in. Both texts are outside text: the node may have chosen them.
type Operator interface {
	// Tell passes on what ssh says, such as a banner or the choices for a second factor.
	Tell(text string)
	// Ask returns the answer to a prompt. An error ends the sign-in.
	Ask(ctx context.Context, prompt string, hidden bool) (string, error)
}

// remarks is the end of what ssh has written to its standard error.
type remarks struct {
	ended chan struct{}
	mu    sync.Mutex
	tail  []byte
}

// last returns them, once ssh has ended.
func (r *remarks) last() string {
	select {
	case <-r.ended:
	case <-time.After(time.Second): // a process that left ssh's session still has the socket
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return tidy(string(r.tail))
}

func tidy(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r", "")) }

func (r *remarks) add(text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tail = append(r.tail, text...)
	r.tail = r.tail[max(len(r.tail)-1024, 0):]
}

// listen reads ssh's standard error until it is closed. Until ctx ends, it passes remarks and prompts on to the operator, who may be nil.
func listen(ctx context.Context, stderr *net.UnixConn, o Operator, silence *time.Timer, giveUp context.CancelCauseFunc) *remarks {
	r := &remarks{ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		text, control := make([]byte, maxPrompt), make([]byte, syscall.CmsgSpace(4))
		for told := 0; ; {
			n, controlSize, _, _, err := stderr.ReadMsgUnix(text, control)
			if err != nil || n == 0 {
				return
			}
			r.add(text[:n])
			said := tidy(string(text[:n]))
			if told += n; o != nil && ctx.Err() == nil && told <= maxTold && said != "" {
				o.Tell(said)
			}
			if asker := received(control[:controlSize]); asker != nil {
				silence.Stop()
				if err := answer(ctx, asker, o); err != nil {
					giveUp(err) // the asker is left waiting until ssh is killed, or ssh would try an empty password
					defer asker.Close()
					continue
				}
				_ = asker.Close()
				silence.Reset(greetingLimit)
			}
		}
	}()
	return r
}

// received returns the socket in a control message, or nil.
func received(control []byte) *net.UnixConn {
	messages, _ := syscall.ParseSocketControlMessage(control)
	if len(messages) == 0 {
		return nil
	}
	fds, _ := syscall.ParseUnixRights(&messages[0])
	if len(fds) == 0 {
		return nil
	}
	conn, _ := gateway.AsConn(os.NewFile(uintptr(fds[0]), "askpass"))
	return conn
}

func answer(ctx context.Context, asker *net.UnixConn, o Operator) error {
	if o == nil || ctx.Err() != nil {
		return trouble{NeedsSignIn, "ssh has a question for you"}
	}
	_ = asker.SetReadDeadline(time.Now().Add(greetingLimit)) // reading reports a closed socket
	question, err := io.ReadAll(io.LimitReader(asker, maxPrompt))
	if err != nil {
		return err
	}
	kind, prompt, _ := strings.Cut(string(question), "\n")
	if prompt = tidy(prompt); kind == "none" { // a notice, such as to touch a security key
		o.Tell(prompt)
		_, _ = io.WriteString(asker, "\n") // ssh does not wait for it
		return nil
	}
	typed, err := o.Ask(ctx, prompt, kind != "confirm" && !strings.Contains(prompt, "(yes/no") && !strings.HasPrefix(prompt, "Please type 'yes'"))
	if err == nil {
		_, _ = io.WriteString(asker, typed+"\n") // if ssh has given up meanwhile, its end says why
	}
	return err
}
