package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"glados-agent/audit/remote"
	"glados-agent/internal/server/introspect"
	"glados-agent/internal/server/mongostore"
	"glados-agent/internal/server/replica"
	"glados-agent/keys"
)

const (
	envMongoURI     = "GLADOS_MONGO_URI"
	envClientID     = "GLADOS_CLIENT_ID"
	envClientSecret = "GLADOS_CLIENT_SECRET"
)

type serverOptions struct {
	replica.Config
	introspectionURL, githubAPI, caFile string
}

func newServerCommand(*app) *cobra.Command {
	var o serverOptions
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Serve agents beside a GLADOS deployment, with a remote audit log",
		Long: `Serve agents beside a GLADOS deployment, with a remote audit log.

Secrets come from the environment. For NAME, NAME_FILE may name a file that holds it.
  ` + envMongoURI + `       the database's address
  ` + envClientID + `       the GitHub OAuth app, or the server's login at --introspection-url
  ` + envClientSecret + `   its secret`,
		Example: `  glados-agent server init
  glados-agent server --tls-cert tls.crt --tls-key tls.key --backend http://glados-service-backend:5050`,
		Args: cobra.NoArgs,
		// The server has no home, and in a container may have no home folder.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE:             func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", ":8443", "the `address` to serve on")
	flags.StringVar(&o.CertFile, "tls-cert", "", "the certificate chain's PEM `file`, read again when it changes")
	flags.StringVar(&o.KeyFile, "tls-key", "", "the private key's PEM `file`")
	flags.StringVar(&o.Backend, "backend", "", "the `URL` of GLADOS's backend")
	flags.StringVar(&o.introspectionURL, "introspection-url", "", "check tokens at this RFC 7662 `URL`, not at GitHub")
	flags.StringVar(&o.githubAPI, "github-api", introspect.GitHubAPI, "the root `URL` of GitHub's API")
	flags.StringVar(&o.caFile, "introspection-ca", "", "trust this PEM `file` for token checks, not the system's roots")
	flags.StringSliceVar(&o.Roles, "roles", replica.DefaultRoles, "the GLADOS `roles` that are let in")
	for _, name := range []string{"tls-cert", "tls-key", "backend"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	cmd.MarkFlagsMutuallyExclusive("introspection-url", "github-api")
	cmd.AddCommand(newServerInitCommand(), newServerAuditCommand())
	return cmd
}

func (o serverOptions) run(cmd *cobra.Command) (err error) {
	if err := protectMemory(); err != nil { // every caller's token passes through it
		return err
	}
	if len(o.Roles) == 0 || slices.Contains(o.Roles, "") {
		return errors.New("--roles needs the names of GLADOS roles, such as privileged,admin")
	}
	if o.MongoURI, err = mongoURI(); err != nil {
		return err
	}
	if o.Tokens, err = o.tokenChecks(); err != nil {
		return err
	}
	o.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	err = replica.Run(cmd.Context(), o.Config, func(addr net.Addr) { o.Logger.Info("ready", "url", "https://"+addr.String()) })
	return explainAuditCollection(err)
}

func (o serverOptions) tokenChecks() (c introspect.Config, err error) {
	id, err := secretFromEnv(envClientID)
	if err != nil {
		return c, err
	}
	c = introspect.Config{URL: cmp.Or(o.introspectionURL, o.githubAPI), GitHub: o.introspectionURL == "", ClientID: id.Reveal()}
	if c.ClientSecret, err = secretFromEnv(envClientSecret); err != nil {
		return c, err
	}
	if c.GitHub && (id.Empty() || c.ClientSecret.Empty()) {
		return c, hint(errors.New("there is no way to check tokens"), "set "+envClientID+" and "+envClientSecret+" to the GitHub app's, or pass --introspection-url")
	}
	if o.caFile != "" {
		c.CA, err = os.ReadFile(o.caFile)
	}
	return c, err
}

// secretFromEnv reads the variable, or else the file that NAME_FILE names. It is empty if neither is set.
func secretFromEnv(name string) (keys.Secret, error) {
	value, path := os.Getenv(name), os.Getenv(name+"_FILE")
	if path == "" {
		return readSecret(strings.NewReader(value)) // a cluster's secrets often end in a line break
	}
	if value != "" {
		return keys.Secret{}, fmt.Errorf("both %s and %[1]s_FILE are set", name)
	}
	f, err := os.Open(path)
	if err != nil { // Without the path, which by mistake may be the secret itself.
		return keys.Secret{}, fmt.Errorf("opening the file in %s_FILE: %w", name, errors.Unwrap(err))
	}
	defer f.Close()
	return readSecret(f)
}

func mongoURI() (keys.Secret, error) {
	uri, err := secretFromEnv(envMongoURI)
	if err == nil && uri.Empty() {
		err = hint(errors.New(envMongoURI+" is not set"), "set it, or "+envMongoURI+"_FILE, to the address of GLADOS's MongoDB")
	}
	return uri, err
}

// withDatabase runs a short job on GLADOS's database.
func withDatabase(job func(*mongo.Database) error) error {
	uri, err := mongoURI()
	if err != nil {
		return err
	}
	db, err := mongostore.Connect(uri)
	if err != nil {
		return err
	}
	defer mongostore.Disconnect(db)
	return explainAuditCollection(job(db))
}

func explainAuditCollection(err error) error {
	switch {
	case errors.Is(err, remote.ErrMissing):
		return hint(err, `run "glados-agent server init" with an administrator's `+envMongoURI)
	case errors.Is(err, remote.ErrNotCapped):
		return hint(err, `rename it to keep its records, then run "glados-agent server init"`)
	}
	return err
}
