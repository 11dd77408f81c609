package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"glados-agent/audit/remote"
	"glados-agent/internal/server/mongostore"
)

func newServerInitCommand() *cobra.Command {
	var sizeMiB uint32
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create the audit collection, and the server's roles and indexes",
		Long: "Create the audit collection, and the server's roles and indexes.\n\n" +
			envMongoURI + " must be an administrator's. Running it again is safe: an existing\ncollection keeps its records and its size.",
		Example: "  " + envMongoURI + "_FILE=admin-uri.txt glados-agent server init",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if sizeMiB == 0 {
				return errors.New("--size-mib must be at least 1")
			}
			return withDatabase(func(db *mongo.Database) error {
				if err := mongostore.Init(cmd.Context(), db, int64(sizeMiB)<<20); err != nil {
					return err
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "%s.%s is ready. Give the server a database user with only these roles of %[1]s: %[3]s, %s.\n",
					db.Name(), remote.Collection, remote.Role, mongostore.Role)
				return nil
			})
		},
	}
	cmd.Flags().Uint32Var(&sizeMiB, "size-mib", 1024, "the size of a new audit collection; when it is full, the oldest records are overwritten")
	return cmd
}
