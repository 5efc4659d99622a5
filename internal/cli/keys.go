package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/internal/switches"
	"github.com/ctxgate/ctxgate/policy"
)

func init() {
	commands = append(commands, caddycmd.Command{
		Name: "keys", Usage: "create|list|revoke|rotate-signing", Short: "Manages API keys and the gateway's signing keys",
		CobraFunc: func(cmd *cobra.Command) {
			t := new(target)
			t.addFlags(cmd)
			create := &cobra.Command{Use: "create --owner NAME [--tenant NAME]", Short: "Makes an API key and prints it, once", Args: cobra.NoArgs}
			create.RunE = t.withDatabase(addKeyFlags(create).create)
			list := &cobra.Command{Use: "list", Short: "Lists the API keys", Args: cobra.NoArgs, RunE: t.withDatabase(listKeys)}
			list.Flags().Bool("json", false, "Print JSON, with all that is known of each")
			cmd.AddCommand(create, list,
				&cobra.Command{Use: "revoke ID", Short: "Ends an API key for good, within a second", Args: cobra.ExactArgs(1), RunE: t.withDatabase(revokeKey)},
				&cobra.Command{Use: "rotate-signing", Short: "Signs tokens and receipts with a new key from now on", Args: cobra.NoArgs, RunE: t.withDatabase(rotateSigning)})
		},
	})
}

// newKey is the flags of `keys create`.
type newKey struct {
	owner, subject, tenant, realm, expires string
	scopes, roles, fields, claims          []string
}

func addKeyFlags(cmd *cobra.Command) *newKey {
	n, flags := new(newKey), cmd.Flags()
	flags.StringVar(&n.owner, "owner", "", "The `NAME` of the key's holder")
	flags.StringVarP(&n.tenant, "tenant", "t", "", "Its tenant's `NAME`")
	flags.StringVar(&n.realm, "realm", "", "Its `REALM` (default: that of auth keys)")
	flags.StringVar(&n.subject, "subject", "", "Act as the user whose tokens have this `SUB` (default: key:OWNER)")
	flags.StringVar(&n.expires, "expires", "never", "`WHEN` it ends: a duration such as 90d, a date such as 2030-01-31 (00:00 UTC), or an RFC 3339 time")
	flags.StringArrayVar(&n.scopes, "scopes", apikeys.DefaultScopes, "Its `SCOPES`, with commas between; may be repeated")
	flags.StringArrayVar(&n.roles, "role", nil, "A `ROLE`; may be repeated")
	flags.StringArrayVar(&n.fields, "field", nil, "An identity field, as `FIELD=VALUE`, such as user_id=ann; may be repeated")
	flags.StringArrayVar(&n.claims, "claim", nil, "A claim for rules, as `NAME=TEXT` or NAME=JSON; may be repeated")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "scope" {
			return "scopes"
		}
		return pflag.NormalizedName(name)
	})
	_ = cmd.MarkFlagRequired("owner")
	return n
}

func (n *newKey) create(cmd *cobra.Command, _ []string, settings *config.Config, database *db.DB) error {
	at := slices.IndexFunc(settings.Auth, func(auth config.Auth) bool { return auth.Keys != nil })
	if at < 0 {
		return errors.New("this gateway accepts no API keys: add the line `auth keys` to its block")
	}
	if cmd.Flags().Changed("tenant") {
		n.fields = append(n.fields, policy.TenantField+"="+n.tenant)
	}
	key, err := n.key(settings.Auth[at].Keys.Realm)
	if err != nil {
		return err
	}
	if err := settings.KeyGateway().Check(key); err != nil {
		return err
	}
	secret, err := apikeys.New(database).Create(cmd.Context(), key)
	if err != nil {
		return err
	}
	cmd.PrintErrf("Key %s for %s, with the scopes %s; expires: %s. It is shown only now.\n", key.ID, key.Owner, strings.Join(key.Scopes, " "), expiryText(key))
	_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
	return err
}

func (n *newKey) key(defaultRealm string) (*apikeys.Key, error) {
	key := &apikeys.Key{
		Owner: n.owner, Subject: n.subject, Realm: identity.RealmKey(cmp.Or(n.realm, defaultRealm)),
		Scopes: identity.Words(strings.Join(n.scopes, " ")), Roles: n.roles, Claims: map[string]jsontext.Value{},
	}
	var fieldsErr, expiryErr error
	key.Fields, fieldsErr = assignments("field", n.fields)
	key.Expires, expiryErr = parseExpiry(n.expires)
	claims, claimsErr := assignments("claim", n.claims)
	for name, text := range claims {
		if key.Claims[name] = jsontext.Value(text); !key.Claims[name].IsValid() {
			key.Claims[name] = rawjson.String(text).Bytes()
		}
	}
	return key, cmp.Or(fieldsErr, expiryErr, claimsErr)
}

func assignments(flag string, written []string) (map[string]string, error) {
	values := map[string]string{}
	for _, assignment := range written {
		name, value, found := strings.Cut(assignment, "=")
		if _, twice := values[name]; twice || !found || name == "" {
			return nil, fmt.Errorf("write --%s as NAME=VALUE, and give each name once", flag)
		}
		values[name] = value
	}
	return values, nil
}

func parseExpiry(text string) (time.Time, error) {
	if strings.EqualFold(text, "never") {
		return time.Time{}, nil
	}
	if life, err := caddy.ParseDuration(text); err == nil {
		return time.Now().Add(life).UTC(), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-1-2", "2006/1/2"} {
		if instant, err := time.Parse(layout, text); err == nil && !instant.IsZero() {
			return instant.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("--expires %q is not a duration such as 90d, a date such as 2030-01-31, or never", text)
}

func expiryText(key *apikeys.Key) string {
	if key.Expires.IsZero() {
		return "never"
	}
	return key.Expires.Format(time.RFC3339)
}

func listKeys(cmd *cobra.Command, _ []string, _ *config.Config, database *db.DB) error {
	keys, err := apikeys.New(database).List(cmd.Context())
	if err != nil {
		return err
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSONLine(cmd.OutOrStdout(), keys)
	}
	board, err := switches.Open(cmd.Context(), database, slog.New(terminalLog(cmd)))
	if err != nil {
		return err
	}
	defer board.Close()
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tOWNER\tREALM\tTENANT\tSCOPES\tEXPIRES\tSTATE")
	for _, key := range keys {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", key.ID, key.Owner, cmp.Or(key.Realm, identity.DefaultRealm),
			printable(cmp.Or(key.Fields[policy.TenantField], "-")), cmp.Or(strings.Join(key.Scopes, ","), "-"), expiryText(key), keyState(key, board))
	}
	return table.Flush()
}

func keyState(key *apikeys.Key, board *switches.Board) string {
	switch {
	case !key.Revoked.IsZero():
		return "revoked"
	case !key.Expires.IsZero() && time.Now().After(key.Expires):
		return "expired"
	case board.Off(switches.Key, key.ID):
		return "disabled"
	}
	return "active"
}

func revokeKey(cmd *cobra.Command, arguments []string, _ *config.Config, database *db.DB) error {
	key, err := apikeys.New(database).Revoke(cmd.Context(), arguments[0])
	if err == nil {
		time.Sleep(apikeys.Freshness) // until every running gateway refuses it
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Key %s of %s is revoked.\n", key.ID, key.Owner)
	}
	return err
}

func rotateSigning(cmd *cobra.Command, _ []string, _ *config.Config, database *db.DB) error {
	id, err := signing.New(database).Rotate(cmd.Context())
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The gateway now signs with the key %s. The old public keys stay published.\n", id)
	}
	return err
}
