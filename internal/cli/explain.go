package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

type explainCommand struct {
	target
	trial                      gateway.Trial
	claims, context, arguments []string
	token                      string
	offline, asJSON            bool
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "explain",
		Usage: "SKILL [--claims JSON | --claim NAME=TEXT | --token TOKEN] [--context JSON] [--arguments JSON] [--json]",
		Short: "Shows what the gateway would do with a call, without making it",
		Long: `Takes a call through the real decision, and shows each field's value and source
and the request that the upstream would get, or why the call is refused. No tool
runs, and nothing is pinned or recorded. It fails if the call would be refused.`,
		CobraFunc: func(cmd *cobra.Command) {
			c, flags := new(explainCommand), cmd.Flags()
			c.addFlags(cmd)
			flags.StringArrayVar(&c.claims, "claims", nil, "The caller's claims, as a `JSON` object")
			flags.StringArray("claim", nil, "One claim, as `NAME=TEXT`, such as org_id=acme; may be repeated")
			flags.StringArrayVar(&c.trial.Scopes, "scope", nil, "A `SCOPE` of the caller; may be repeated")
			flags.StringVar(&c.token, "token", "", "A real `TOKEN` or API key, which is verified; - reads it from standard input")
			flags.StringArrayVar(&c.context, "context", nil, "The request's context, as a `JSON` object or FIELD=TEXT; may be repeated")
			flags.StringArrayVar(&c.arguments, "arguments", nil, "The tool's arguments, as a `JSON` object or NAME=TEXT; may be repeated")
			flags.StringVar(&c.trial.Mode, "mode", "", "The `MODE`: strict, adaptive or none (default: the gateway's)")
			flags.StringVar(&c.trial.ContextID, "context-id", "", "Inherit what the caller has pinned under this `ID`")
			flags.BoolVar(&c.offline, "offline", false, offlineUsage)
			flags.BoolVar(&c.asJSON, "json", false, "Print JSON")
			for _, imagined := range []string{"claims", "claim", "scope"} {
				cmd.MarkFlagsMutuallyExclusive("token", imagined)
			}
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), c.run
		},
	})
}

func (c *explainCommand) run(cmd *cobra.Command, names []string) error {
	single, _ := cmd.Flags().GetStringArray("claim")
	c.trial.Skill = names[0]
	handler, err := c.handler()
	if err := cmp.Or(gatherObject(&c.trial.Claims, "--claims", append(c.claims, single...)),
		gatherObject(&c.trial.Context, "--context", c.context), gatherObject(&c.trial.Arguments, "--arguments", c.arguments), err); err != nil {
		return err
	}
	rehearsed, err := rehearse(cmd, handler, app.Rehearsal{Stored: true, Locked: c.offline, Verifies: c.token != ""})
	if err != nil {
		return err
	}
	defer rehearsed.Close()
	explanation, err := c.explain(cmd, rehearsed.Gateway)
	if err != nil {
		return err
	} else if c.asJSON {
		err = printJSONLine(cmd.OutOrStdout(), explanation)
	} else {
		err = printExplanation(cmd.OutOrStdout(), explanation)
	}
	if !explanation.Allowed {
		return errors.Join(err, errors.New("the call would be refused"), whyUnknown(cmd, rehearsed, explanation.Refusal, c.trial.Skill))
	}
	return err
}

// gatherObject merges a flag's values, each a JSON object or NAME=TEXT.
func gatherObject(into *jsontext.Value, flag string, values []string) error {
	merged := rawjson.Object()
	for _, value := range values {
		part, err := rawjson.Parse([]byte(value), 1)
		if name, text, paired := strings.Cut(value, "="); paired && !strings.ContainsAny(name, `{["`) {
			part = rawjson.Object().Set(name, rawjson.String(text))
		} else if err != nil || !part.IsObject() {
			return fmt.Errorf(`%s takes a JSON object in single quotes, as in '{"name": "value"}', or NAME=TEXT`, flag)
		}
		for _, member := range part.Members() {
			if merged.Get(member.Name) != nil {
				return fmt.Errorf("%s gives %q twice", flag, member.Name)
			}
			merged.Add(member.Name, member.Value)
		}
		*into = merged.Bytes()
	}
	return nil
}

func (c *explainCommand) explain(cmd *cobra.Command, g *gateway.Gateway) (_ *gateway.Explanation, err error) {
	if c.token == "-" {
		token, err := io.ReadAll(cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		c.token = " " + string(token) // an empty input is still a token, and is refused
	}
	var caller *identity.Credential
	if c.token != "" {
		request := (&http.Request{Header: http.Header{"Authorization": {"Bearer " + strings.TrimSpace(c.token)}}}).WithContext(cmd.Context())
		if caller, err = g.Authenticator.Authenticate(request); err != nil {
			return &gateway.Explanation{Refusal: fault.From(err)}, nil
		}
	}
	return g.Try(cmd.Context(), c.trial, caller)
}

// whyUnknown tells the operator what a caller is not told of a skill that is not there.
func whyUnknown(cmd *cobra.Command, rehearsed *app.App, refusal *fault.Error, name string) error {
	if refusal.Code != fault.NotFound && refusal.Code != fault.UpstreamFailed {
		return nil
	}
	audit, err := rehearsed.Catalog.Audit(cmd.Context(), "")
	for _, s := range audit.Skills {
		if s.Name == name && s.Withheld != "" {
			return fmt.Errorf("%s is withheld: %s", printable(name), printable(s.Withheld))
		} else if s.Name == name {
			return fmt.Errorf("%s exists, but is hidden from this caller by a rule, or is switched off", printable(name))
		}
	}
	return cmp.Or(err, unreached(rehearsed))
}

func printExplanation(out io.Writer, e *gateway.Explanation) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if e.Allowed {
		fmt.Fprintf(w, "Allowed: %s, in the mode %s\n", printable(e.Skill), e.Mode)
	} else {
		fmt.Fprintf(w, "Refused: %s\n%s\n", e.Refusal.Code, printable(e.Refusal.Message))
	}
	if reported := string(rawjson.From(e.Reported).Bytes()); reported != "{}" {
		fmt.Fprintf(w, "Without report_only it would be refused: %s\n", printable(reported))
	}
	if len(e.Fields) > 0 {
		fmt.Fprintln(w, "\nFIELD\tVALUE\tSOURCE")
	}
	for _, field := range e.Fields {
		source := string(field.Source)
		if field.CoercedFrom != nil {
			source += ", sent as " + string(field.CoercedFrom)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", printable(field.Name), printable(string(field.Value)), printable(source))
	}
	if e.TimeRange != nil {
		fmt.Fprintf(w, "\nTime range: from %s until %s\n", e.TimeRange.Start.Format(time.RFC3339), e.TimeRange.End.Format(time.RFC3339))
	}
	if e.Search != nil {
		fmt.Fprintf(w, "\nIt would search the collection %s, in the caller's tenant", printable(e.Search.Collection))
		if e.Search.Shared {
			fmt.Fprint(w, " and the shared documents")
		}
		fmt.Fprintf(w, ".\nFilters: %s\n", printable(cmp.Or(strings.Join(e.AppliedFilters, ", "), "none")))
	}
	if e.Request != nil {
		printRequest(w, e.Request)
	} else if e.Arguments != nil {
		fmt.Fprintf(w, "\nArguments: %s\n", printable(string(e.Arguments)))
	}
	return w.Flush()
}

func printRequest(w io.Writer, request *gateway.UpstreamRequest) {
	fmt.Fprintf(w, "\nThe upstream %s would get:\n  %s\n", request.Upstream, strings.TrimSpace(request.Method+" "+printable(request.Target)))
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		fmt.Fprintf(w, "  %s: %s\n", name, printable(request.Header.Get(name)))
	}
	if body := request.Body.Clone(); body.Indent(jsontext.WithIndent("  ")) == nil {
		for line := range strings.SplitSeq("\n"+string(body), "\n") {
			fmt.Fprintln(w, strings.TrimRight("  "+printable(line), " "))
		}
	}
}
