package cli

import (
	"errors"
	"fmt"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/calltable"
	"github.com/ctxgate/ctxgate/internal/fault"
)

type testCommand struct{ target }

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "test",
		Usage: "FILE...",
		Short: "Checks a table of calls against the decisions that you expect",
		Long: `Takes each call of a YAML table through the real decision, calling nothing, and
fails if one is not decided as expected. It needs no data directory and, with a
lock file from "ctxgate pin", no upstream and no secret.`,
		CobraFunc: func(cmd *cobra.Command) {
			c := new(testCommand)
			c.addFlags(cmd)
			cmd.Args, cmd.RunE = cobra.MinimumNArgs(1), c.run
		},
	})
}

func (c *testCommand) run(cmd *cobra.Command, files []string) error {
	var cases []*calltable.Case
	handler, err := c.handler()
	for _, file := range files {
		read, mistakes := calltable.Read(file)
		cases, err = append(cases, read...), errors.Join(err, mistakes)
	}
	if err != nil {
		return err
	}
	gateway, err := rehearse(cmd, handler, app.Rehearsal{Locked: handler.Lock != ""})
	if err != nil {
		return err
	}
	defer gateway.Close()
	if err := unreached(gateway); err != nil {
		return fmt.Errorf("%w\nto test without upstreams, keep the lock file of `ctxgate pin` with the configuration", err)
	}
	failed := 0
	for _, one := range cases {
		differences := runCase(cmd, gateway, one)
		for _, difference := range differences {
			fmt.Fprintln(cmd.OutOrStdout(), printable(difference.Error()))
		}
		failed += min(len(differences), 1)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, counted(len(cases), "call"))
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s decided as expected.\n", counted(len(cases), "call"))
	return nil
}

func runCase(cmd *cobra.Command, gateway *app.App, one *calltable.Case) []error {
	// Otherwise a misspelt name would prove any skill hidden, and any caller refused.
	if !gateway.Catalog.MayHave(one.Skill) {
		return []error{one.Errorf("/skill", "no caller has a skill named %q; correct the name", one.Skill)}
	}
	explanation, err := gateway.Gateway.Try(cmd.Context(), one.Trial, nil)
	if err != nil {
		return []error{one.Errorf("", "%s", fault.From(err).Message)}
	}
	return one.Compare(explanation)
}
