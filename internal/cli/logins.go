package cli

import (
	"cmp"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/oauth"
)

func init() {
	commands = append(commands, caddycmd.Command{
		Name: "logins", Usage: "list|revoke", Short: "Lists and ends users' OAuth logins",
		CobraFunc: func(cmd *cobra.Command) {
			t := new(target)
			t.addFlags(cmd)
			list := &cobra.Command{Use: "list", Short: "Lists the logins", Args: cobra.NoArgs, RunE: t.withDatabase(listLogins)}
			list.Flags().Bool("json", false, "Print JSON")
			cmd.AddCommand(list, &cobra.Command{
				Use: "revoke SUBJECT|EMAIL|ID", Short: "Ends all of a user's logins, or one login, within a second",
				Args: cobra.ExactArgs(1), RunE: t.withDatabase(revokeLogins),
			})
		},
	})
}

func listLogins(cmd *cobra.Command, _ []string, _ *config.Config, database *db.DB) error {
	logins, err := oauth.Logins(cmd.Context(), database)
	if err != nil {
		return err
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSONLine(cmd.OutOrStdout(), logins)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSUBJECT\tEMAIL\tTENANT\tCLIENT\tEXPIRES")
	for _, l := range logins {
		for _, text := range []string{l.ID, l.Subject, l.Email, l.Tenant, l.Client} {
			fmt.Fprint(table, printable(cmp.Or(text, "-")), "\t")
		}
		fmt.Fprintln(table, l.Expires.Format(time.RFC3339))
	}
	return table.Flush()
}

func revokeLogins(cmd *cobra.Command, arguments []string, _ *config.Config, database *db.DB) error {
	logins, err := oauth.Logins(cmd.Context(), database)
	if err != nil {
		return err
	}
	if logins = slices.DeleteFunc(logins, func(l oauth.Login) bool { return !l.Is(arguments[0]) }); len(logins) == 0 {
		return fmt.Errorf("no login has the subject, email address or id %q; `ctxgate logins list` shows them", arguments[0])
	}
	if err := oauth.RevokeLogins(cmd.Context(), database, logins); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Logins ended: %d. The user can log in again while the provider and the allow rule permit it.\n", len(logins))
	return err
}
