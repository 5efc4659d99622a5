// Package tenantdata treats all that a data directory holds of one tenant as
// a whole: it lists, exports, backs up, restores and erases it, beside a
// running gateway.
package tenantdata

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/identity"
)

// Tenant names whose data is meant. The zero Tenant is the only one of a
// gateway without tenants.
type Tenant struct {
	Realm string `json:"realm,omitempty"`
	// Name is REALM:TENANT outside the default realm.
	Name string `json:"tenant"`
	// Shared means what administrators gave to every tenant, in place of one tenant's.
	Shared bool `json:"shared,omitzero"`
}

func (t Tenant) key() string {
	if t.Shared {
		return catalog.Everyone
	}
	return identity.Owner{Realm: t.Realm, Tenant: t.Name}.TenantKey()
}

// ofKey undoes key.
func ofKey(key string) Tenant {
	prefix, rest, _ := strings.Cut(key, ":")
	length, err := strconv.Atoi(prefix)
	if err != nil || length < 0 || length > len(rest) {
		return Tenant{Name: key, Shared: key == catalog.Everyone}
	}
	return Tenant{Realm: rest[:length], Name: rest[length:]}
}

// Partition is where the tenant's documents are.
func (t Tenant) Partition() ftsindex.Partition {
	if t.Shared {
		return ftsindex.Shared()
	}
	return ftsindex.Tenant(t.key())
}

func (t Tenant) String() string {
	switch {
	case t.Shared:
		return "the shared data"
	case t.Name != "":
		return "tenant " + strconv.Quote(t.Name)
	case t.Realm != "":
		return "realm " + strconv.Quote(t.Realm)
	}
	return "the gateway's only tenant"
}

// Directory is an open data directory.
type Directory struct {
	*app.State
	Index    *ftsindex.Store
	Location db.Location
}

// Holdings counts a tenant's data.
type Holdings struct {
	Tenant `json:",embed"`
	// Collections holds each one's number of documents.
	Collections map[string]int `json:"collections"`
	Documents   int            `json:"documents"`
	Contexts    int            `json:"contexts"`
	Skills      int            `json:"skills"`
}

// Empty reports whether nothing was counted.
func (h Holdings) Empty() bool { return h.Documents+h.Contexts+h.Skills == 0 }

// List counts the data of every tenant that has any, in order of realm and name.
// Damaged files are not counted, and come as an error beside the list.
func (d Directory) List(ctx context.Context) ([]Holdings, error) {
	partitions, damage := d.Index.Partitions(ctx)
	if damage != nil && !documents.Damaged(damage) {
		return nil, damage
	}
	all, err := d.count(ctx, partitions)
	var list []Holdings
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if !all[key].Empty() {
			list = append(list, all[key])
		}
	}
	return list, cmp.Or(err, damage)
}

// Describe counts one tenant's data. If its file is damaged, the rest is counted beside the error.
func (d Directory) Describe(ctx context.Context, t Tenant) (Holdings, error) {
	partition, failed := d.Index.Describe(ctx, t.Partition())
	all, err := d.count(ctx, []ftsindex.PartitionInfo{partition})
	return all[t.key()], cmp.Or(err, failed)
}

func (d Directory) count(ctx context.Context, partitions []ftsindex.PartitionInfo) (map[string]Holdings, error) {
	contexts, contextsErr := d.Contexts.Counts(ctx)
	skills, skillsErr := d.Registrations.Counts(ctx)
	all := map[string]Holdings{}
	begin := func(key string) Holdings {
		return Holdings{Tenant: ofKey(key), Collections: map[string]int{}, Contexts: contexts[key], Skills: skills[key]}
	}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(contexts)), maps.Keys(skills)) {
		all[key] = begin(key)
	}
	for _, partition := range partitions {
		holdings := begin(partition.Partition.Key())
		for _, collection := range partition.Collections {
			holdings.Collections[collection.Name] = collection.Documents
			holdings.Documents += collection.Documents
		}
		all[holdings.key()] = holdings
	}
	return all, errors.Join(contextsErr, skillsErr)
}
