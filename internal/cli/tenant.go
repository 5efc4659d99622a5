package cli

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/tenantdata"
)

type tenantCommand struct {
	dataTarget
	collection  string
	limit       int
	asJSON, yes bool
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:      "tenant",
		Usage:     "list|check|terms|export|backup|restore|erase",
		Short:     "Inspects, checks, backs up, restores and erases tenants' data",
		Long:      "Works on a gateway's data, whether or not the gateway is running.",
		CobraFunc: new(tenantCommand).define,
	})
}

func (c *tenantCommand) define(cmd *cobra.Command) {
	c.addFlags(cmd)
	list := &cobra.Command{Use: "list", Short: "Lists the tenants that have data", Args: cobra.NoArgs}
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.with(cmd, false, func() error { return c.list(cmd) })
	}
	list.Flags().BoolVar(&c.asJSON, "json", false, "Print JSON")

	check := c.subcommand("check [TENANT]", "Verifies a tenant's index file in this data directory, or all of them", c.check)
	terms := c.subcommand("terms [TENANT]", "Lists the commonest terms of a collection, as indexed", c.terms)
	terms.Flags().StringVar(&c.collection, "collection", "", "The collection's `NAME` (default: the only one)")
	terms.Flags().IntVarP(&c.limit, "limit", "n", 30, "Show `N` terms")
	export := c.subcommand("export [TENANT]", "Prints a tenant's data as JSON Lines", c.export)
	export.Flags().StringVar(&c.collection, "collection", "", "Print only the documents of this `NAME`, as ingest reads them")
	backup := c.subcommand("backup [TENANT] FILE", "Saves a tenant's documents, contexts and skills in one file", c.backup)
	restore := c.subcommand("restore [TENANT] FILE", "Brings back what a backup holds", c.restore)
	erase := c.subcommand("erase [TENANT]", "Removes all of a tenant's data, for good", c.erase)
	for _, asks := range []*cobra.Command{restore, erase} {
		asks.Flags().BoolVarP(&c.yes, "yes", "y", false, "Do not ask first")
	}
	cmd.AddCommand(list, check, terms, export, backup, restore, erase)
}

// subcommand makes a command on one tenant, and on a file if its usage ends in FILE.
func (c *tenantCommand) subcommand(usage, summary string, work func(cmd *cobra.Command, file string) error) *cobra.Command {
	files := strings.Count(usage, "FILE")
	run := func(cmd *cobra.Command, args []string) error {
		if len(args) > files && c.tenant.Name != "" {
			return errors.New("name the tenant once: as an argument, or with --tenant")
		} else if len(args) > files {
			c.tenant.Name, args = args[0], args[1:]
		}
		return c.with(cmd, cmd.Name() == "restore", func() error {
			if cmd.Name() == "check" && c.tenant == (tenantdata.Tenant{}) {
				return c.checkFiles(cmd)
			} else if err := c.settleTenant(cmd); err != nil {
				return err
			}
			return work(cmd, strings.Join(args, ""))
		})
	}
	return &cobra.Command{Use: usage, Short: summary, Args: cobra.RangeArgs(files, files+1), RunE: run}
}

func (c *tenantCommand) list(cmd *cobra.Command) error {
	all, damage := c.List(cmd.Context())
	if err := apartFromDamage(damage); err != nil {
		return err
	} else if c.asJSON {
		return errors.Join(printJSONLine(cmd.OutOrStdout(), all), damage)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TENANT\tREALM\tDOCUMENTS\tCONTEXTS\tSKILLS\tCOLLECTIONS")
	for _, h := range all {
		name, collections := h.Name, strings.Join(slices.Sorted(maps.Keys(h.Collections)), " ")
		if h.Shared {
			name = "(shared)"
		} else if name == "" {
			name = "(no tenant)"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%s\n", printable(name), printable(h.Realm), h.Documents, h.Contexts, h.Skills, printable(collections))
	}
	return errors.Join(table.Flush(), damage)
}

func (c *tenantCommand) check(cmd *cobra.Command, _ string) error {
	return c.checkFiles(cmd, c.tenant.Partition())
}

func (c *tenantCommand) checkFiles(cmd *cobra.Command, only ...ftsindex.Partition) error {
	files, err := c.Index.Check(cmd.Context(), only...)
	switch {
	case err == nil:
		fmt.Fprintf(cmd.OutOrStdout(), "Checked %s: all sound.\n", counted(files, "index file"))
	case documents.Damaged(err) && c.DB.Shared():
		err = fmt.Errorf("%w\nno document is lost: damaged files were removed, and the next search builds them afresh", err)
	}
	return err
}

func (c *tenantCommand) terms(cmd *cobra.Command, _ string) error {
	if c.limit < 1 {
		return errors.New("--limit is 1 or more")
	}
	collection, err := c.pickCollection(cmd, c.collection, false)
	if err != nil {
		return err
	}
	terms, err := c.Index.TopTerms(cmd.Context(), c.tenant.Partition(), collection, c.limit)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "DOCUMENTS\tOCCURRENCES\tTERM")
	for _, term := range terms {
		fmt.Fprintf(table, "%d\t%d\t%s\n", term.Documents, term.Occurrences, printable(term.Term))
	}
	return table.Flush()
}

func (c *tenantCommand) errNoData() error {
	return fmt.Errorf("%s has no data; `ctxgate tenant list` shows who has", c.tenant)
}

func describeHoldings(h tenantdata.Holdings) string {
	return fmt.Sprintf("%s, %s and %s", counted(h.Documents, "document"), counted(h.Contexts, "context"), counted(h.Skills, "registered skill"))
}

func (c *tenantCommand) export(cmd *cobra.Command, _ string) (err error) {
	out := bufio.NewWriter(cmd.OutOrStdout())
	if c.collection == "" {
		found := false
		err = c.Export(cmd.Context(), c.tenant, func(item tenantdata.Item) error { found = true; return printJSONLine(out, item) })
		if err == nil && !found {
			err = c.errNoData()
		}
	} else if _, err = c.pickCollection(cmd, c.collection, false); err == nil {
		err = c.ExportCollection(cmd.Context(), c.tenant, c.collection, func(item tenantdata.Item) error { return printJSONLine(out, item.Document) })
	}
	return errors.Join(err, out.Flush())
}

func (c *tenantCommand) backup(cmd *cobra.Command, name string) error {
	holdings, err := c.Describe(cmd.Context(), c.tenant)
	if err != nil {
		return err
	} else if holdings.Empty() {
		return c.errNoData()
	}
	if err := writeWhole(name, func(file io.Writer) error { return c.Backup(cmd.Context(), holdings, file) }); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Saved %s of %s.\n", describeHoldings(holdings), c.tenant)
	return nil
}

func (c *tenantCommand) restore(cmd *cobra.Command, name string) error {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return fmt.Errorf("%s cannot be read as a backup: %w", name, err)
	}
	defer archive.Close()
	saved, err := tenantdata.ReadBackup(&archive.Reader, c.tenant)
	if err != nil {
		return err
	}
	holdings, err := c.Describe(cmd.Context(), c.tenant)
	if documents.Damaged(err) {
		err = c.confirm(cmd, fmt.Sprintf("Replace the damaged documents and %s of %s?", counted(holdings.Skills, "registered skill"), c.tenant))
	} else if err == nil && holdings.Documents+holdings.Skills > 0 {
		err = c.confirm(cmd, fmt.Sprintf("Replace the %s and %s of %s?", counted(holdings.Documents, "document"), counted(holdings.Skills, "registered skill"), c.tenant))
	}
	if err == nil {
		err = c.Restore(cmd.Context(), saved)
	}
	if err != nil {
		return err
	}
	if holdings, err = c.Describe(cmd.Context(), c.tenant); err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Restored %s, which now has %s.\n", c.tenant, describeHoldings(holdings))
	}
	return err
}

// erase goes ahead even if nothing is counted, since an earlier run may have left some behind.
func (c *tenantCommand) erase(cmd *cobra.Command, _ string) error {
	holdings, err := c.Describe(cmd.Context(), c.tenant)
	if err := apartFromDamage(err); err != nil {
		return err
	}
	if err := c.confirm(cmd, fmt.Sprintf("Erase %s for good, with %s, and any ledger records, API keys and logins?", c.tenant, describeHoldings(holdings))); err != nil {
		return err
	}
	if err := c.Erase(cmd.Context(), c.tenant); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Erased %s of %s.\n", describeHoldings(holdings), c.tenant)
	return nil
}

func (c *tenantCommand) confirm(cmd *cobra.Command, question string) error {
	if c.yes {
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer means no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed; answer yes, or give --yes")
	}
	return nil
}
