package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/ingest"
	"github.com/ctxgate/ctxgate/internal/skill"
)

type ingestCommand struct {
	dataTarget
	collection, format, encoding string
	columns                      map[string]string
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "ingest",
		Usage: "[--tenant NAME | --shared] [--collection NAME] [FILE | FOLDER | -]...",
		Short: "Loads documents from JSON Lines, JSON, CSV, Markdown or text",
		Long: `Loads documents into a collection, whether or not the gateway is running. A
document replaces the one of the same id. A bad record is reported with its
line, the rest are stored, and the exit status is 1.`,
		CobraFunc: func(cmd *cobra.Command) {
			c, flags := new(ingestCommand), cmd.Flags()
			c.addFlags(cmd)
			flags.StringVar(&c.collection, "collection", "", "The collection's `NAME` (default: the only one that skills search)")
			flags.StringVar(&c.format, "format", "", "The `FORMAT`: jsonl, json, csv, markdown or text (default: by the file)")
			flags.StringVar(&c.encoding, "encoding", "", "The `ENCODING` of files that are not UTF-8, such as gbk or windows-1252")
			flags.StringToStringVar(&c.columns, "column", nil, "Where a CSV file has a field, as `FIELD=COLUMN`, such as id=sku,text=description")
			cmd.RunE = c.run
		},
	})
}

func (c *ingestCommand) run(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("name the files or folders to load, or pipe the documents in")
	} else if len(paths) == 0 {
		paths = []string{"-"}
	}
	format, err := ingest.ParseFormat(c.format)
	if err != nil {
		return err
	}
	sources, skipped, err := ingest.Find(paths, format, cmd.InOrStdin())
	if err != nil {
		return errors.New(printable(err.Error()))
	} else if skipped > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Passing over %s other than Markdown and text.\n", counted(skipped, "file"))
	}
	return c.with(cmd, true, func() error {
		skills, err := c.skills()
		if err != nil {
			return err
		}
		if err := errors.Join(c.settleTenant(cmd), c.settleCollection(skills)); err != nil {
			return err
		}
		totals, err := c.load(cmd, sources, skills)
		return errors.Join(err, c.report(cmd, totals))
	})
}

func (c *ingestCommand) settleCollection(skills []*skill.Definition) error {
	if c.collection != "" {
		return nil
	}
	var searched []string
	for _, d := range skills {
		if d.Search != nil && !slices.Contains(searched, d.Search.Collection) {
			searched = append(searched, d.Search.Collection)
		}
	}
	if len(searched) != 1 {
		return errors.New("name the collection with --collection")
	}
	c.collection = searched[0]
	return nil
}

func (c *ingestCommand) load(cmd *cobra.Command, sources []ingest.Source, skills []*skill.Definition) (totals ingest.Totals, err error) {
	bar := progressBar(sources)
	loader := ingest.Loader{
		Zone: c.zone, Types: ingest.FieldTypes(skills, c.collection), Columns: c.columns, Progress: bar,
		Check: func(d *ftsindex.Document) error { return documents.CheckTenant(d, c.tenant.Partition(), c.tenant.Name) },
		Store: func(batch []ftsindex.Document) error {
			_, err := c.Index.Upsert(cmd.Context(), c.tenant.Partition(), c.collection, batch)
			return err
		},
		Reject: func(err error) {
			_ = bar.Clear() // the bar is only a courtesy
			fmt.Fprintln(cmd.ErrOrStderr(), printable(err.Error()))
		},
	}
	if c.encoding != "" {
		if loader.Encoding, err = htmlindex.Get(c.encoding); err != nil {
			return totals, fmt.Errorf("the encoding %q is not known; use a name such as gbk, shift_jis or windows-1252", c.encoding)
		}
	}
	totals, err = loader.Load(cmd.Context(), sources)
	_ = bar.Finish()
	return totals, err
}

func progressBar(sources []ingest.Source) *progressbar.ProgressBar {
	var size int64
	for _, source := range sources {
		size += source.Size
	}
	if size == 0 || slices.ContainsFunc(sources, func(s ingest.Source) bool { return s.Size < 0 }) {
		size = -1 // a spinner
	}
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

// report states the collection's size too, which shows if ids were repeated.
func (c *ingestCommand) report(cmd *cobra.Command, totals ingest.Totals) error {
	holdings, err := c.Describe(cmd.Context(), c.tenant)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Stored %s in the collection %q of %s, which now holds %d.\n",
		counted(totals.Stored, "document"), c.collection, c.tenant, holdings.Collections[c.collection])
	if totals.Rejected > 0 {
		return fmt.Errorf("left out %s; correct and load again", counted(totals.Rejected, "bad record"))
	}
	return nil
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
