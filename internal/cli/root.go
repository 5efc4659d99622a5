package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/gateway"
)

// commands is filled by each command's file.
var commands []caddycmd.Command

// groups orders the help. The last also takes every command that none names.
var groups = []struct{ title, commands string }{
	{"Serving:", "run sidecar start reload stop health import"},
	{"Checking:", "validate explain audit test pin trace ledger verify"},
	{"Data:", "ingest search eval tenant backup restore migrate"},
	{"Access:", "keys logins disable enable disabled"},
	{"From Caddy:", "adapt fmt"},
}

// Run runs the command that the program's arguments name, and returns its exit status.
func Run() int {
	caddy.CustomVersion = "ctxgate " + gateway.Version + ", Caddy" // Caddy's own version follows
	cmd, err := newRoot().ExecuteContextC(db.Unhurried(context.Background()))
	if err == nil {
		return 0
	}
	if mistake := configurationMistake(err); mistake != "" && cmd.SilenceErrors {
		cmd.PrintErrln(cmd.ErrPrefix(), mistake)
	}
	return exitStatus(err)
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	_, version := caddy.Version()
	root := &cobra.Command{
		Use: "ctxgate",
		Long: `ctxgate is a gateway between AI agents and their MCP tools. It makes sure that
every call carries the right context. Commands read the Caddyfile of the current
folder, or the file that --config names. The manual is in the folder docs.`,
		Example: `  ctxgate sidecar --to http://localhost:9000/mcp --context tenant_id=acme
  ctxgate run --config Caddyfile
  ctxgate keys create --owner me --tenant acme
  ctxgate trace CONTEXT_ID`,
		Version:      version,
		SilenceUsage: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(withUsage)

	all := caddyCommands()
	for _, command := range commands {
		all[command.Name] = newCommand(command)
	}
	for i, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		names := strings.Fields(group.commands)
		if i == len(groups)-1 {
			names = append(names, slices.Sorted(maps.Keys(all))...)
		}
		for _, name := range names {
			if cmd := all[name]; cmd != nil {
				delete(all, name)
				cmd.GroupID = group.title
				root.AddCommand(conform(cmd))
			}
		}
	}
	root.AddCommand(conform(versionCommand()), conform(manpageCommand()))
	return root
}

func newCommand(command caddycmd.Command) *cobra.Command {
	cmd := &cobra.Command{Use: strings.TrimSpace(command.Name + " " + command.Usage), Short: command.Short, Long: strings.TrimSpace(command.Long)}
	if command.CobraFunc != nil {
		command.CobraFunc(cmd)
	} else {
		cmd.RunE = caddycmd.WrapCommandFuncForCobra(command.Func)
		cmd.Flags().AddGoFlagSet(command.Flags)
	}
	return cmd
}

// conform gives a command and those below it what all have in common.
func conform(cmd *cobra.Command) *cobra.Command {
	if !cmd.Runnable() { // else cobra answers a misspelt subcommand with help and success
		cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error { return withUsage(cmd, check(cmd, args)) }
	}
	for _, below := range cmd.Commands() {
		conform(below)
	}
	return cmd
}

// withUsage adds the remedy to a mistake in a command's arguments or flags.
func withUsage(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nUsage: %s\nSee `%s --help`", err, cmd.UseLine(), cmd.CommandPath())
}
