package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"text/tabwriter"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/switches"
)

func init() {
	commands = append(commands,
		switchCommand("disable", "Switches a skill, API key or tenant off at once", true),
		switchCommand("enable", "Switches a skill, API key or tenant back on", false),
		caddycmd.Command{Name: "disabled", Short: "Lists what is switched off", CobraFunc: func(cmd *cobra.Command) {
			t := new(target)
			t.addFlags(cmd)
			cmd.Args, cmd.RunE = cobra.NoArgs, t.withDatabase(listSwitches)
		}})
}

// databaseCommand is a command's work on a gateway's database, which a running
// gateway may have open too.
type databaseCommand func(cmd *cobra.Command, arguments []string, settings *config.Config, database *db.DB) error

func (t *target) withDatabase(work databaseCommand) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, arguments []string) error {
		handler, err := t.handler()
		if err != nil {
			return err
		}
		database, err := db.Open(cmd.Context(), handler.Location())
		if err != nil {
			return fmt.Errorf("%s: %w", handler.Location(), err)
		}
		return errors.Join(work(cmd, arguments, &handler.Config, database), database.Close())
	}
}

func switchCommand(verb, short string, off bool) caddycmd.Command {
	return caddycmd.Command{
		Name: verb, Usage: "skill|key|tenant NAME", Short: short,
		Long: short + `. A running gateway follows within a second, with no reload.
Name a skill as callers do, a key by its id, and another realm's tenant as REALM:TENANT.`,
		CobraFunc: func(cmd *cobra.Command) {
			t := new(target)
			t.addFlags(cmd)
			cmd.RunE = t.withDatabase(func(cmd *cobra.Command, arguments []string, settings *config.Config, database *db.DB) error {
				if len(arguments) != 2 {
					return fmt.Errorf("write it as `%s skill|key|tenant NAME`", verb)
				}
				return setSwitch(cmd, settings, database, switches.Kind(strings.ToLower(arguments[0])), arguments[1], off)
			})
		},
	}
}

func setSwitch(cmd *cobra.Command, settings *config.Config, database *db.DB, kind switches.Kind, name string, off bool) error {
	ctx := cmd.Context()
	if kind == switches.Key {
		key, err := apikeys.New(database).Get(ctx, name)
		if err != nil {
			return err
		} else if !key.Revoked.IsZero() {
			return fmt.Errorf("key %s has been revoked for good; create a new one", key.ID)
		}
		name = key.ID
	}
	board, err := switches.Open(ctx, database, slog.New(terminalLog(cmd)))
	if err != nil {
		return err
	}
	defer board.Close()
	changed, err := board.Set(ctx, kind, name, off)
	if err != nil {
		return err
	}
	when, state := "was already", "on"
	if changed {
		when = "is now"
	}
	if off {
		state = "off"
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s %q %s %s in %s\n", kind, name, when, state, settings.Location())
	return err
}

func listSwitches(cmd *cobra.Command, _ []string, _ *config.Config, database *db.DB) error {
	board, err := switches.Open(cmd.Context(), database, slog.New(terminalLog(cmd)))
	if err != nil {
		return err
	}
	defer board.Close()
	all, err := board.List(cmd.Context())
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KIND\tNAME\tSINCE")
	for _, s := range all {
		fmt.Fprintf(table, "%s\t%q\t%s\n", s.Kind, s.Name, s.Since.Format(time.RFC3339))
	}
	return table.Flush()
}
