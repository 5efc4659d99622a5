package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/backup"
	"github.com/ctxgate/ctxgate/internal/db"
)

type migrateCommand struct {
	storeTarget
	to string
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "migrate",
		Usage: "[--data-dir DIR] [--to URL]",
		Short: "Moves an installation from SQLite to PostgreSQL",
		Long: `Copies everything in data_dir to the empty database that "store postgres" or
--to names, all or nothing, and leaves data_dir as it is. Stop the gateway
first: a data_dir that is in use is refused.`,
		CobraFunc: func(cmd *cobra.Command) {
			c := new(migrateCommand)
			c.addFlags(cmd)
			cmd.Flags().StringVar(&c.to, "to", "", "The PostgreSQL `URL` (default: the configuration's)")
			cmd.Args, cmd.RunE = cobra.NoArgs, interruptible(c.migrate)
		},
	})
}

func (c *migrateCommand) migrate(ctx context.Context, cmd *cobra.Command, _ []string) error {
	to, err := c.location(cmd)
	if err != nil {
		return err
	}
	if to.Postgres = cmp.Or(c.to, to.Postgres); to.Postgres == "" {
		return errors.New("name the PostgreSQL database with --to URL, or with `store postgres URL` in the configuration")
	}
	counts, err := backup.Copy(ctx, db.Location{DataDir: to.DataDir}, to)
	if errors.Is(err, backup.ErrHasData) {
		return fmt.Errorf("%w; nothing was changed: name an empty database", err)
	} else if err != nil {
		return err
	}
	time.Sleep(restoreNotice)
	fmt.Fprintf(cmd.OutOrStdout(), "Copied and counted %s. Run the gateway with `store postgres` from now on.\n", describeCounts(counts))
	return nil
}
