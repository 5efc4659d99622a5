package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/tenantdata"
	"github.com/ctxgate/ctxgate/policy"
)

// dataTarget is the flags that pick a data directory and a tenant in it. It
// does not build the gateway, so it needs none of the gateway's secrets.
type dataTarget struct {
	target
	dataDir string
	tenant  tenantdata.Tenant

	// These are set by open.
	tenantdata.Directory
	settings *config.Config // without Auth if there is no configuration
	zone     *time.Location
	// skills reads the skills files on first use: most commands need none.
	skills func() ([]*skill.Definition, error)
}

func (d *dataTarget) addFlags(cmd *cobra.Command) {
	d.target.addFlags(cmd)
	flags := cmd.PersistentFlags()
	flags.StringVar(&d.dataDir, "data-dir", "", "The `DIR` of the gateway's data, in place of --config")
	flags.StringVarP(&d.tenant.Name, "tenant", "t", "", "The tenant's `NAME`")
	flags.StringVar(&d.tenant.Realm, "realm", "", "The tenant's `REALM`, if the gateway names realms")
	flags.BoolVar(&d.tenant.Shared, "shared", false, "What all tenants share, in place of one tenant's")
}

// with runs work on the open data directory, which must exist unless create is set.
func (d *dataTarget) with(cmd *cobra.Command, create bool, work func() error) (err error) {
	if err := d.configure(cmd); err != nil {
		return err
	}
	if _, err := os.Stat(d.settings.DataDir); err != nil && !create && d.settings.Postgres == "" {
		return fmt.Errorf("there is no data yet: %w", err)
	}
	log := slog.New(terminalLog(cmd))
	if d.State, err = app.OpenState(cmd.Context(), d.settings.Location(), log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	d.Location = d.settings.Location()
	var closeIndex func() error
	if d.Index, closeIndex, err = openIndex(*d.settings, d.DB, log); err != nil {
		return err
	}
	if err = work(); documents.Damaged(err) && !d.DB.Shared() {
		err = fmt.Errorf("%w\n%s", err, documents.Remedy)
	}
	return errors.Join(err, closeIndex())
}

func (d *dataTarget) configure(cmd *cobra.Command) error {
	d.settings, d.zone = &config.Config{DataDir: d.dataDir}, time.UTC
	d.skills = sync.OnceValues(func() ([]*skill.Definition, error) { return skill.Load(d.settings.Skills) })
	if d.dataDir != "" && !cmd.Flags().Changed("config") {
		if _, err := os.Stat(filepath.Join(d.dataDir, app.IndexFolder)); err == nil {
			return errors.New("this data_dir is a replica's, whose data is in PostgreSQL; name its Caddyfile with --config")
		}
		return nil
	}
	handler, err := d.handler()
	if err != nil {
		return err
	}
	d.settings = handler.WithDefaults()
	d.settings.DataDir = cmp.Or(d.dataDir, d.settings.DataDir)
	d.zone, err = time.LoadLocation(d.settings.TimeZone)
	return err
}

// settleTenant refuses a choice of tenant under which no caller would find the data.
func (d *dataTarget) settleTenant(cmd *cobra.Command) error {
	t := &d.tenant
	switch {
	case t.Shared && (t.Name != "" || t.Realm != ""):
		return errors.New("give --shared or a tenant, not both")
	case t.Shared:
		return nil
	case t.Name != "" && !policy.ValidTenant(t.Name):
		return fmt.Errorf("a tenant is UTF-8 text of at most %d bytes", policy.MaxTenantBytes)
	case t.Name != "" && d.settings.Auth != nil && !d.settings.SettlesTenant():
		return errors.New("this gateway has no tenants, so no caller has that one; leave the tenant out")
	}
	owner, err := tenantOwner(d.settings, t.Realm, t.Name)
	if t.Realm, t.Name = owner.Realm, owner.Tenant; err != nil {
		return err
	} else if t.Name != "" {
		return d.findRealm(cmd)
	}
	if line := d.tenantLine(); line != nil && line.Value != "" && !strings.Contains(line.Value, "{") {
		t.Name = line.Value
		return d.settleTenant(cmd)
	}
	several, err := d.hasTenants(cmd)
	if several {
		return errors.New("this gateway has tenants; name one with --tenant, or give --shared")
	}
	return err
}

// tenantOwner reads a tenant as an operator names it: with its realm apart, or
// as REALM:TENANT. Settings without Auth stand for a configuration that is not known.
func tenantOwner(settings *config.Config, realm, tenant string) (identity.Owner, error) {
	realms, err := settings.Realms()
	if err != nil {
		return identity.Owner{}, err
	}
	if prefix, _, found := strings.Cut(tenant, ":"); found && realm == "" && slices.Contains(realms, prefix) {
		realm = prefix
	}
	switch realm = identity.RealmKey(realm); {
	case settings.Auth != nil && !slices.Contains(realms, realm) && realm != "":
		return identity.Owner{}, fmt.Errorf("the configuration has no realm named %q", realm)
	case realm != "":
		tenant = strings.TrimPrefix(tenant, realm+":")
	}
	tenant, err = realms.Tenant(realm, tenant)
	return identity.Owner{Realm: realm, Tenant: tenant}, err
}

// findRealm reads REALM:TENANT by what is stored, if there is no configuration to name the realms.
func (d *dataTarget) findRealm(cmd *cobra.Command) error {
	prefix, _, found := strings.Cut(d.tenant.Name, ":")
	if !found || d.tenant.Realm != "" || d.settings.Auth != nil {
		return nil
	}
	all, err := d.List(cmd.Context())
	if slices.ContainsFunc(all, func(h tenantdata.Holdings) bool { return h.Realm == prefix }) {
		d.tenant.Realm = prefix
	}
	return apartFromDamage(err)
}

// apartFromDamage lets a command go on that a damaged file need not concern.
func apartFromDamage(err error) error {
	if documents.Damaged(err) {
		return nil
	}
	return err
}

func (d *dataTarget) tenantLine() *config.ContextField {
	for i, line := range d.settings.Context {
		if line.Field == policy.TenantField {
			return &d.settings.Context[i]
		}
	}
	return nil
}

// hasTenants goes by the configuration or, without one, by what is stored.
func (d *dataTarget) hasTenants(cmd *cobra.Command) (bool, error) {
	if d.settings.Auth != nil {
		declares := func(s *skill.Definition) bool { return s.Requirements.Get(policy.TenantField) != nil }
		skills, err := d.skills()
		return d.tenantLine() != nil || d.settings.UsesTenant() || slices.ContainsFunc(skills, declares), err
	}
	all, err := d.List(cmd.Context())
	return slices.ContainsFunc(all, func(h tenantdata.Holdings) bool { return h.Name != "" }), apartFromDamage(err)
}

// pickCollection checks the name of one of the tenant's collections, which
// goes without saying if there is only one.
func (d *dataTarget) pickCollection(cmd *cobra.Command, name string, withShared bool) (string, error) {
	var names []string
	owners := []tenantdata.Tenant{d.tenant}
	if withShared {
		owners = append(owners, tenantdata.Tenant{Shared: true})
	}
	for _, t := range owners {
		info, err := d.Index.Describe(cmd.Context(), t.Partition())
		if err != nil {
			return "", err
		}
		for _, collection := range info.Collections {
			if !slices.Contains(names, collection.Name) {
				names = append(names, collection.Name)
			}
		}
	}
	switch {
	case len(names) == 0:
		return "", fmt.Errorf("%s has no documents; `ctxgate tenant list` shows who has", d.tenant)
	case name == "" && len(names) == 1:
		return names[0], nil
	case !slices.Contains(names, name):
		return "", fmt.Errorf("name one of the collections of %s with --collection: %q", d.tenant, names)
	}
	return name, nil
}
