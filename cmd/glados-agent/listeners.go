package main

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"glados-agent/facade/gateway"
)

// agentListeners are the broker's socket and HTTP listener for agents.
type agentListeners struct {
	mu      sync.Mutex
	closers []io.Closer
	http    httpState
}

type httpState struct {
	asked, bound string // addresses; bound is empty while HTTP is off
	warning      string // why it is off
}

func (h httpState) url() string {
	if h.bound == "" {
		return ""
	}
	return "http://" + h.bound + "/mcp"
}

// open sets the broker to work and lets agents in, unless that has been done. If HTTP is off, it tries the address.
func (l *agentListeners) open(b broker, address string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closers == nil {
		if err := b.gate.Start(); err != nil {
			return err
		}
		socket, err := gateway.ServeSocket(b.gate.Home.Socket(), b.gate.Calls)
		if err != nil {
			return err
		}
		l.closers = append(l.closers, socket)
		time.AfterFunc(time.Second, debug.FreeOSMemory) // what opening a large home took
	}
	if l.http.bound != "" {
		return nil
	}
	l.http = httpState{asked: address}
	if server, err := gateway.ServeHTTP(address, serverInfo(), b.gate.Calls); err != nil {
		l.http.warning = fmt.Sprintf("HTTP is off, stdio works: %v; choose another --listen", err)
	} else {
		l.closers, l.http.bound = append(l.closers, server), fmt.Sprint(server.Addr())
	}
	return nil
}

func (l *agentListeners) areOpen() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closers != nil
}

func (l *agentListeners) httpState() httpState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.http
}

func (l *agentListeners) close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.closers {
		err = errors.Join(err, c.Close())
	}
	return err
}
