package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/beir"
)

type evalCommand struct {
	target
	profile       string
	grid          beir.Grid
	weights       []string
	sweep, asJSON bool
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "eval",
		Usage: "DIR [--as documents|tools] [--sweep] [--k1 LIST] [--b LIST] [--weight FIELD=LIST]",
		Short: "Scores search or routing on your own queries, and tunes it",
		Long: `Scores the engine on a BEIR folder: corpus.jsonl, queries.jsonl, and qrels.tsv or
qrels/test.tsv. Given lists of values, it tries every combination and prints
the best first. With --config it uses that gateway's stop words and synonyms.`,
		CobraFunc: func(cmd *cobra.Command) {
			c, flags := new(evalCommand), cmd.Flags()
			c.addFlags(cmd)
			flags.StringVar(&c.profile, "as", "", "Rank the corpus as `documents|tools` (default: tools if the titles are tools' names)")
			flags.BoolVar(&c.sweep, "sweep", false, "Try a range of k1, b and the title's weight, where no list is given")
			flags.Float64SliceVar(&c.grid.K1, "k1", nil, "A `LIST` of values of k1, such as 0.9,1.2,1.6")
			flags.Float64SliceVar(&c.grid.B, "b", nil, "A `LIST` of values of b, such as 0.4,0.75")
			flags.StringArrayVar(&c.weights, "weight", nil, "Weights to try, as `FIELD=LIST`, such as title=1,2,3; may be repeated")
			flags.BoolVar(&c.asJSON, "json", false, "Print JSON")
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), func(cmd *cobra.Command, args []string) error { return c.run(cmd, args[0]) }
		},
	})
}

func parseWeights(pairs []string) (map[string][]float64, error) {
	weights := map[string][]float64{}
	for _, pair := range pairs {
		field, list, _ := strings.Cut(pair, "=")
		for text := range strings.SplitSeq(list, ",") {
			weight, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				return nil, fmt.Errorf("--weight %s: write it as FIELD=NUMBER, as in title=3", pair)
			}
			weights[field] = append(weights[field], weight)
		}
	}
	return weights, nil
}

func (c *evalCommand) run(cmd *cobra.Command, dir string) (err error) {
	if c.grid.Weights, err = parseWeights(c.weights); err != nil {
		return err
	}
	var options ftsindex.Options
	if cmd.Flags().Changed("config") {
		handler, err := c.handler()
		if err != nil {
			return err
		}
		options.StopWords, options.Synonyms = handler.Search.StopWords, handler.Search.Synonyms
	}
	set, err := beir.Load(dir)
	if err != nil {
		return err
	}
	profile := beir.Profile(c.profile)
	if profile == "" {
		profile = set.Profile()
	}
	engine, err := set.Index(cmd.Context(), profile, options)
	if err != nil {
		return err
	}
	defer engine.Close()
	if c.sweep {
		c.grid = c.grid.Widened(profile)
	}
	trials, err := engine.Sweep(cmd.Context(), c.grid)
	if err != nil {
		return err
	}
	return c.print(cmd.OutOrStdout(), set, profile, trials)
}

type evalRow struct {
	NDCG10  float64            `json:"ndcg@10"`
	Recall5 float64            `json:"recall@5"`
	K1      float64            `json:"k1"`
	B       float64            `json:"b"`
	Weights map[string]float64 `json:"weights"`
}

func (c *evalCommand) print(w io.Writer, set *beir.Set, profile beir.Profile, trials []beir.Trial) error {
	rows := make([]evalRow, len(trials))
	for i, trial := range trials {
		tuning := profile.Complete(trial.Tuning)
		rows[i] = evalRow{trial.NDCG10, trial.Recall5, *tuning.K1, *tuning.B, tuning.Weights}
	}
	if c.asJSON {
		return printJSONLine(w, struct {
			As      beir.Profile `json:"as"`
			Corpus  int          `json:"corpus"`
			Queries int          `json:"queries"`
			Trials  []evalRow    `json:"trials"`
		}{profile, len(set.Corpus), len(set.Queries), rows})
	}
	fmt.Fprintf(w, "%d queries over %d %s\n", len(set.Queries), len(set.Corpus), profile)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "nDCG@10\trecall@5\tk1\tb\tweights")
	for _, row := range rows {
		var weights []string
		for _, field := range slices.Sorted(maps.Keys(row.Weights)) {
			weights = append(weights, fmt.Sprintf("%s=%g", field, row.Weights[field]))
		}
		fmt.Fprintf(table, "%.4f\t%.4f\t%g\t%g\t%s\n", row.NDCG10, row.Recall5, row.K1, row.B, strings.Join(weights, " "))
	}
	return table.Flush()
}
