package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/skill"
)

type auditCommand struct {
	target
	accepted               []string
	check, offline, asJSON bool
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "audit",
		Usage: "[--check] [--accept SKILL/ARGUMENT] [--json]",
		Short: "Lists every skill with what is bound in it, and flags what is not",
		Long: `Lists every skill with the fields that are bound in it. Its findings are the
skills that are withheld, and the arguments that look like identity, such as org,
account_id or workspace, yet are the model's to choose. No tool runs.`,
		CobraFunc: func(cmd *cobra.Command) {
			c, flags := new(auditCommand), cmd.Flags()
			c.addFlags(cmd)
			flags.BoolVar(&c.check, "check", false, "Fail if there is any finding")
			flags.StringArrayVar(&c.accepted, "accept", nil, "A `SKILL/ARGUMENT` that the model may choose, such as ban_user/user_id; may be repeated")
			flags.BoolVar(&c.offline, "offline", false, offlineUsage)
			flags.BoolVar(&c.asJSON, "json", false, "Print JSON")
			cmd.Args, cmd.RunE = cobra.NoArgs, func(*cobra.Command, []string) error { return c.run(cmd) }
		},
	})
}

func (c *auditCommand) run(cmd *cobra.Command) error {
	handler, err := c.handler()
	if err != nil {
		return err
	}
	gateway, err := rehearse(cmd, handler, app.Rehearsal{Stored: true, Locked: c.offline})
	if err != nil {
		return err
	}
	defer gateway.Close()
	audit, err := gateway.Catalog.Audit(cmd.Context(), "")
	if err != nil {
		return err
	}
	findings := c.countFindings(&audit)
	if c.asJSON {
		err = printJSONLine(cmd.OutOrStdout(), audit)
	} else {
		printAudit(cmd.OutOrStdout(), audit, findings)
	}
	if c.check && findings > 0 {
		err = errors.Join(err, fmt.Errorf("the audit has %s", counted(findings, "finding")))
	}
	return errors.Join(err, unreached(gateway))
}

// countFindings first takes the accepted arguments out of the audit.
func (c *auditCommand) countFindings(audit *catalog.Audit) (findings int) {
	for i := range audit.Skills {
		s := &audit.Skills[i]
		s.Unbound = slices.DeleteFunc(s.Unbound, func(argument string) bool { return slices.Contains(c.accepted, s.Name+argument) })
		if findings += len(s.Unbound); s.Withheld != "" {
			findings++
		}
	}
	for _, upstream := range audit.Upstreams {
		if upstream.State == catalog.PerCaller {
			findings++
		}
	}
	return findings
}

func printAudit(w io.Writer, audit catalog.Audit, findings int) {
	for _, s := range audit.Skills {
		title := s.Name
		if s.Kind != skill.Tool {
			title = string(s.Kind) + " " + title
		}
		fmt.Fprintf(w, "%s (%s)\n", printable(title), printable(cmp.Or(s.Upstream, "built in")))
		for _, line := range auditLines(s) {
			fmt.Fprintln(w, "  "+printable(line))
		}
	}
	for _, upstream := range audit.Upstreams {
		if upstream.State == catalog.PerCaller {
			fmt.Fprintf(w, "upstream %s\n  ! not audited: it lists tools only for a caller; run `ctxgate pin --context`, then audit with --offline\n", upstream.Name)
		}
	}
	fmt.Fprintf(w, "\n%s, %s.\n", counted(len(audit.Skills), "skill"), counted(findings, "finding"))
	if slices.ContainsFunc(audit.Skills, func(s catalog.SkillAudit) bool { return len(s.Unbound) > 0 }) {
		fmt.Fprintln(w, "Bind an argument with `bind FIELD argument NAME` in its upstream, or leave it to the model with --accept SKILL/ARGUMENT.")
	}
}

func auditLines(s catalog.SkillAudit) (lines []string) {
	if s.Withheld != "" {
		return []string{"! withheld: " + s.Withheld}
	}
	for _, bind := range s.Bound {
		lines = append(lines, fmt.Sprintf("%s -> %s %s", bind.Field, bind.In, bind.Name))
	}
	if len(s.Filters) > 0 {
		lines = append(lines, fmt.Sprintf("%s -> filter on %s", strings.Join(s.Filters, ", "), s.Collection))
	}
	for _, argument := range s.Fixed {
		lines = append(lines, "a fixed value -> argument "+argument)
	}
	if lines == nil {
		lines = append(lines, "nothing is bound")
	}
	if s.Tenancy != "" {
		lines = append(lines, "tenancy "+string(s.Tenancy))
	}
	if s.ReportOnly {
		lines = append(lines, "report_only")
	}
	for _, argument := range s.Unbound {
		lines = append(lines, "! "+argument+" looks like identity, but is not bound")
	}
	return lines
}
