package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "ledger",
		Usage: "export",
		Short: "Reads the record of calls",
		CobraFunc: func(cmd *cobra.Command) {
			export := &cobra.Command{Use: "export", Short: "Writes the records as JSON Lines, oldest first", Args: cobra.NoArgs}
			q := newLedgerQuery(export)
			export.RunE = func(*cobra.Command, []string) error { return q.run(q.export) }
			cmd.AddCommand(export)
		},
	})
}

// storeTarget is the flags that pick where a gateway keeps its data.
type storeTarget struct {
	target
	dataDir string
}

func (s *storeTarget) addFlags(cmd *cobra.Command) {
	s.target.addFlags(cmd)
	cmd.Flags().StringVar(&s.dataDir, "data-dir", "", "The `DIR` of the gateway's data, in place of --config")
}

// location takes --data-dir alone for an installation on SQLite.
func (s *storeTarget) location(cmd *cobra.Command) (db.Location, error) {
	if s.dataDir != "" && !cmd.Flags().Changed("config") {
		return db.Location{DataDir: s.dataDir}, nil
	}
	handler, err := s.handler()
	if err != nil {
		return db.Location{}, err
	}
	return db.Location{DataDir: cmp.Or(s.dataDir, handler.DataDir), Postgres: handler.Postgres}, nil
}

// ledgerQuery is the flags that pick a ledger and some of its records.
type ledgerQuery struct {
	storeTarget
	cmd    *cobra.Command
	filter ledger.Filter
}

func newLedgerQuery(cmd *cobra.Command) *ledgerQuery {
	q, flags := &ledgerQuery{cmd: cmd}, cmd.Flags()
	q.addFlags(cmd)
	shorthand := map[string]string{"tenant": "t"}
	for name, into := range map[string]**string{"realm": &q.filter.Realm, "tenant": &q.filter.Tenant, "subject": &q.filter.Subject} {
		flags.FuncP(name, shorthand[name], "Only calls of this `"+strings.ToUpper(name)+"`", func(text string) error { *into = &text; return nil })
	}
	for name, into := range map[string]*time.Time{"since": &q.filter.Since, "until": &q.filter.Until} {
		flags.Func(name, "Only calls "+name+" this `TIME`: an age such as 2h or 7d, or a date and time", func(text string) (err error) {
			*into, err = parseMoment(text)
			return err
		})
	}
	flags.StringVar(&q.filter.Skill, "skill", "", "Only calls to this `SKILL`")
	flags.BoolVar(&q.filter.Refused, "refused", false, "Only calls that were refused or failed")
	return q
}

// parseMoment reads an age, or a time that is in UTC unless it says otherwise.
func parseMoment(text string) (time.Time, error) {
	if age, err := caddy.ParseDuration(strings.ToLower(text)); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, errors.New("write an age such as 30m, 2h or 7d, or a time such as 2026-05-14 or 2026-05-14T09:30:00+08:00")
}

func (q *ledgerQuery) run(work func(*ledger.Store) error) error {
	where, err := q.location(q.cmd)
	if err != nil {
		return err
	}
	store, err := ledger.OpenStore(q.cmd.Context(), where)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no ledger: the gateway has not run with this data_dir, or has `ledger off`", where.DataDir)
	} else if err != nil {
		return err
	}
	return errors.Join(work(store), store.Close())
}

func (q *ledgerQuery) export(store *ledger.Store) error {
	out := bufio.NewWriter(q.cmd.OutOrStdout())
	_, err := store.Each(q.cmd.Context(), q.filter, 0, func(r *ledger.Record) error { return printRecord(out, r) })
	return cmp.Or(err, out.Flush())
}

// printRecord goes through rawjson, which does not stop at a caller's invalid UTF-8.
func printRecord(out io.Writer, r *ledger.Record) error { return printJSONLine(out, rawjson.From(r)) }
