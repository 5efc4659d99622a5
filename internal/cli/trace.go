package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

type traceCommand struct {
	*ledgerQuery
	json, follow bool
	limit        int
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "trace",
		Usage: "[CONTEXT_ID] [--json] [--follow] [--tenant NAME] [--subject SUBJECT] [--since TIME]",
		Short: "Shows what was asked, decided and answered under a context id",
		Long: `With a context id, prints its calls as a timeline. Without one, lists the
latest contexts that match the flags or, with --follow, prints calls as they end.`,
		CobraFunc: func(cmd *cobra.Command) {
			t := &traceCommand{ledgerQuery: newLedgerQuery(cmd)}
			cmd.Flags().BoolVar(&t.json, "json", false, "Print one JSON object or, with --follow, one for each call")
			cmd.Flags().BoolVarP(&t.follow, "follow", "f", false, "Go on printing new calls until interrupted")
			cmd.Flags().IntVarP(&t.limit, "limit", "n", 20, "List `N` contexts")
			cmd.Args, cmd.RunE = cobra.MaximumNArgs(1), func(_ *cobra.Command, id []string) error {
				if t.filter.ContextID = strings.TrimSpace(strings.Join(id, "")); len(id) > 0 && t.filter.ContextID == "" {
					return errors.New("the context id is empty; leave it out to list contexts")
				} else if t.limit < 1 || t.limit > ledger.MaxPage {
					return fmt.Errorf("--limit must be from 1 to %d", ledger.MaxPage)
				}
				return t.run(t.show)
			}
		},
	})
}

func (t *traceCommand) show(store *ledger.Store) error {
	ctx, out := t.cmd.Context(), t.cmd.OutOrStdout()
	if t.follow {
		return t.followCalls(ctx, store, out)
	}
	buffered, show := bufio.NewWriter(out), t.showCalls
	if t.filter.ContextID == "" {
		show = t.listContexts
	}
	return errors.Join(show(ctx, store, buffered), buffered.Flush())
}

func (t *traceCommand) followCalls(ctx context.Context, store *ledger.Store, out io.Writer) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	var after int64
	if t.filter.ContextID == "" && t.filter.Since.IsZero() {
		if after, err = store.End(ctx); err != nil {
			return err
		}
	}
	show := (&timeline{out: out}).add
	if t.json {
		show = func(r *ledger.Record) error { return printRecord(out, r) }
	}
	if err := store.Follow(ctx, t.filter, after, show); ctx.Err() == nil {
		return err
	}
	return nil
}

func (t *traceCommand) showCalls(ctx context.Context, store *ledger.Store, out io.Writer) error {
	var calls []*ledger.Record
	_, err := store.Each(ctx, t.filter, 0, func(r *ledger.Record) error {
		if calls = append(calls, r); len(calls) > maxTimeline {
			return fmt.Errorf("the context has over %d calls; narrow them with --since, or stream them with --follow", maxTimeline)
		}
		return nil
	})
	if err != nil {
		return err
	} else if calls == nil {
		return fmt.Errorf("the ledger has no such call under the context id %q; `ctxgate trace` lists the latest contexts", t.filter.ContextID)
	}
	slices.SortStableFunc(calls, func(a, b *ledger.Record) int { return a.Time.Compare(b.Time) })
	if t.json {
		return printJSONLine(out, rawjson.Object().Set("context_id", rawjson.String(t.filter.ContextID)).Set("calls", rawjson.From(calls)))
	}
	line := timeline{out: out}
	for _, call := range calls {
		err = cmp.Or(err, line.add(call))
	}
	return err
}

const maxTimeline = 100_000

func (t *traceCommand) listContexts(ctx context.Context, store *ledger.Store, out io.Writer) error {
	found, err := store.Contexts(ctx, t.filter, t.limit)
	if err != nil {
		return err
	} else if t.json {
		return printJSONLine(out, rawjson.Object().Set("contexts", rawjson.From(found)))
	} else if found == nil {
		_, err := fmt.Fprintln(out, "No context matches.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CONTEXT\tLAST CALL\tTENANT\tSUBJECT\tCALLS\tREFUSED\tSKILLS")
	for _, c := range found {
		tenant := cmp.Or(c.Tenant, "-")
		if c.Realm != "" {
			tenant = c.Realm + "/" + tenant
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n", printable(c.ID), c.Last.Format(time.RFC3339), printable(tenant),
			printable(cmp.Or(c.Subject, "-")), c.Calls, c.Refused, printable(strings.Join(c.Skills, " ")))
	}
	return table.Flush()
}
