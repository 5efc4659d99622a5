package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/policy"
)

type searchCommand struct {
	dataTarget
	query            ftsindex.Query
	skill, mode      string
	since, until     string
	filters          []string
	k1, b, threshold float64
	weights          []string
	asJSON           bool
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "search",
		Usage: "[--tenant NAME] [--skill NAME | --collection NAME] [--explain] [--json] [WORDS...]",
		Short: "Searches a tenant's documents from the terminal",
		Long: `Searches as the gateway does, short of reranking. With --skill it takes that
skill's collection and tuning, which the other flags override. Without words it
lists the newest documents.`,
		CobraFunc: func(cmd *cobra.Command) {
			c, flags := new(searchCommand), cmd.Flags()
			c.addFlags(cmd)
			flags.StringVar(&c.skill, "skill", "", "The search `SKILL` whose settings to use")
			flags.StringVar(&c.query.Collection, "collection", "", "The collection's `NAME` (default: the only one)")
			flags.StringVar(&c.mode, "mode", "", "The `MODE`: adaptive also searches shared documents (default: the gateway's)")
			flags.StringArrayVar(&c.filters, "filter", nil, "Only documents with this `FIELD=VALUE`, such as user_id=ana; may be repeated")
			flags.StringVar(&c.since, "since", "", "Only documents from this `TIME` on")
			flags.StringVar(&c.until, "until", "", "Only documents before this `TIME`")
			flags.IntVarP(&c.query.Limit, "limit", "n", 0, "Show `N` hits (default 10)")
			flags.IntVar(&c.query.Offset, "offset", 0, "Skip `N` hits")
			flags.Float64Var(&c.k1, "k1", 0, "A `NUMBER` for how much repeating a word counts")
			flags.Float64Var(&c.b, "b", 0, "A `NUMBER` for how much length counts against a text")
			flags.Float64Var(&c.threshold, "threshold", 0, "Drop hits below this `SCORE`")
			flags.StringArrayVar(&c.weights, "weight", nil, "A weight, as `FIELD=NUMBER`, such as title=3; may be repeated")
			flags.BoolVar(&c.query.Explain, "explain", false, "Show each term's share of the score")
			flags.BoolVar(&c.asJSON, "json", false, "Print JSON")
			cmd.RunE = func(cmd *cobra.Command, words []string) error {
				c.query.Text = strings.Join(words, " ")
				return c.with(cmd, false, func() error { return c.run(cmd) })
			}
		},
	})
}

func (c *searchCommand) run(cmd *cobra.Command) (err error) {
	if err := cmp.Or(c.settleTenant(cmd), c.takeSkill(cmd), c.takeTuning(cmd), c.takeFilters()); err != nil {
		return err
	}
	if c.query.Collection, err = c.pickCollection(cmd, c.query.Collection, c.query.WithShared); err != nil {
		return err
	}
	result, err := c.Index.Search(cmd.Context(), c.tenant.Partition(), c.query)
	if err != nil {
		return err
	} else if !c.asJSON {
		printHits(cmd.OutOrStdout(), result)
		return nil
	}
	hits := rawjson.Array()
	for _, hit := range result.Hits {
		object := documents.HitJSON(&hit, false)
		if c.query.Explain {
			object.Set("explain", rawjson.From(hit.Terms))
		}
		hits.Push(object)
	}
	return printJSONLine(cmd.OutOrStdout(), rawjson.Object().Set("results", hits).Set("total_matched", rawjson.From(result.TotalMatched)))
}

func (c *searchCommand) takeSkill(cmd *cobra.Command) error {
	if c.skill == "" {
		return nil
	}
	skills, err := c.skills()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(skills, func(d *skill.Definition) bool { return d.Name == c.skill && d.Search != nil })
	if at < 0 {
		return fmt.Errorf("the skills files of --config have no search skill named %q", c.skill)
	}
	search := skills[at].Search
	c.query.Collection, c.query.Limit = cmp.Or(c.query.Collection, search.Collection), cmp.Or(c.query.Limit, search.Limit)
	if c.query.Tuning = search.Tuning(); search.Rerank != nil {
		slog.New(terminalLog(cmd)).Warn("this is the order before the skill's reranker")
	}
	return nil
}

func (c *searchCommand) takeTuning(cmd *cobra.Command) error {
	if cmd.Flags().Changed("k1") {
		c.query.K1 = &c.k1
	}
	if cmd.Flags().Changed("b") {
		c.query.B = &c.b
	}
	if cmd.Flags().Changed("threshold") {
		c.query.Threshold = c.threshold
	}
	weights, err := parseWeights(c.weights)
	if c.query.Weights == nil {
		c.query.Weights = map[string]float64{}
	}
	for field, values := range weights {
		if len(values) > 1 {
			return fmt.Errorf("give %s one weight; `ctxgate eval` tries several", field)
		}
		c.query.Weights[field] = values[0]
	}
	return err
}

func (c *searchCommand) takeFilters() error {
	mode, err := policy.ParseMode(cmp.Or(c.mode, string(c.settings.Mode), string(policy.Strict)))
	c.query.WithShared = mode == policy.Adaptive && !c.tenant.Shared
	for _, pair := range c.filters {
		field, text, found := strings.Cut(pair, "=")
		if !found {
			return fmt.Errorf("--filter %s: write it as FIELD=VALUE", pair)
		}
		value := jsontext.Value(text) // a shell cannot tell 12 from "12", so both match
		if !value.IsValid() || !strings.ContainsRune("0tf[", rune(value.Kind())) {
			value = rawjson.String(text).Bytes()
		}
		c.query.Filters = append(c.query.Filters, documents.Filter(field, value))
	}
	bound := func(text string, into *time.Time) (err error) {
		*into, err = ftsindex.ParseTime(text, c.zone)
		return err
	}
	return errors.Join(err, bound(c.since, &c.query.Start), bound(c.until, &c.query.End))
}

func printHits(w io.Writer, result ftsindex.Result) {
	for _, hit := range result.Hits {
		heading := hit.ID + "  " + hit.Title
		if hit.Shared {
			heading += "  (shared)"
		}
		fmt.Fprintf(w, "%.3f  %s\n", hit.Score, printable(strings.TrimSpace(heading)))
		if hit.Snippet != "" {
			fmt.Fprintf(w, "       %s\n", printable(hit.Snippet))
		}
		for _, term := range hit.Terms {
			fmt.Fprintf(w, "       %3.0f%%  %s\n", 100*term.Share, printable(term.Term))
		}
	}
	fmt.Fprintf(w, "%d shown, %d matched\n", len(result.Hits), result.TotalMatched)
}
