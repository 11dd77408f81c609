// Package replica assembles and runs one process of glados-agent server.
package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	"glados-agent/audit/remote"
	"glados-agent/internal/server"
	"glados-agent/internal/server/introspect"
	"glados-agent/internal/server/mongostore"
	"glados-agent/keys"
)

// drainTime is how long requests under way may go on once a shutdown has begun.
const drainTime = 20 * time.Second

// codeAuthenticationFailed is MongoDB's answer to a wrong name or password.
const codeAuthenticationFailed = 18

// DefaultRoles are the GLADOS roles that may use a server.
var DefaultRoles = []string{"privileged", "admin"}

// Config is a replica's configuration.
type Config struct {
	Listen            string
	CertFile, KeyFile string
	MongoURI          keys.Secret
	Backend           string
	Tokens            introspect.Config
	Roles             []string
	Logger            *slog.Logger
}

// Run serves until ctx is done, then finishes the requests under way and the
// audit log. It calls ready with the address once it listens.
func Run(ctx context.Context, c Config, ready func(net.Addr)) error {
	certificate, err := loadCertificate(c.CertFile, c.KeyFile, c.Logger)
	if err != nil {
		return err
	}
	tokens, err := introspect.New(c.Tokens)
	if err != nil {
		return err
	}
	backend, err := mongostore.NewBackend(c.Backend)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	db, err := mongostore.Connect(c.MongoURI)
	if err != nil {
		return err
	}
	defer mongostore.Disconnect(db)
	if err := checkLogin(ctx, db, c.Logger); err != nil {
		return err
	}
	log, err := remote.Open(ctx, db, c.Logger)
	if err != nil {
		return err
	}
	store := mongostore.New(db, backend)
	go resendStarts(ctx, store, log, c.Logger)
	handler := server.Remote(ctx, server.Config{Store: store, Tokens: tokens, Roles: c.Roles, Log: log, Logger: c.Logger})
	ready(listener.Addr())
	err = serve(ctx, listener, handler, certificate, c.Logger)
	if err := log.Close(); err != nil {
		c.Logger.Error("stopping in degraded mode; the next replica to run will record the period", "cause", err)
	}
	return err
}

// resendStarts sees through the starts that are on record, but like any mutation not in degraded mode.
func resendStarts(ctx context.Context, store *mongostore.Store, log *remote.Log, logger *slog.Logger) {
	for {
		select {
		case <-time.After(mongostore.ResendPeriod):
		case <-ctx.Done():
			return
		}
		if log.Degraded() {
			continue
		}
		if err := store.ResendStarts(ctx); err != nil && ctx.Err() == nil {
			logger.Error("an accepted start has not led to a run", "cause", err)
		}
	}
}

// checkLogin refuses a wrong password. A database that is only down does not
// stop a replica, which can then tell its callers so.
func checkLogin(ctx context.Context, db *mongo.Database, logger *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, remote.WriteTimeout)
	defer cancel()
	rewrites, err := remote.CanRewrite(ctx, db)
	if refusal, ok := errors.AsType[driver.Error](err); ok && refusal.Code == codeAuthenticationFailed {
		return errors.New("the database refused the user name or password; check them, and the URI's authSource")
	}
	if rewrites {
		logger.Warn("this database login could change or delete audit records; give it only the roles " + remote.Role + " and " + mongostore.Role)
	}
	return nil
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, certificate *certificate, logger *slog.Logger) error {
	s := &http.Server{
		Handler:           handler,
		TLSConfig:         &tls.Config{GetCertificate: certificate.get},
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second, // the handler gives an admitted upload longer
		WriteTimeout:      time.Hour,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- s.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving: %w", err)
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if s.Shutdown(draining) != nil {
		logger.Warn("cutting off requests that outlasted the shutdown")
		return s.Close()
	}
	return nil
}
