package contexts

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

// MaxPage is the most records that List or Search returns at once.
const MaxPage = 200

const cursorFormat = "%d.%d.%x" // created, session, id

// List returns a page of the owner's live records, newest first, and the
// cursor of the next page, which is empty after the last. The first page has
// the empty cursor. A limit outside 1 to MaxPage means MaxPage.
func (s *Store) List(ctx context.Context, owner identity.Owner, cursor string, limit int, now time.Time) (page []*Record, next string, err error) {
	created, session, id := int64(never), 0, ""
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, cursorFormat, &created, &session, &id); err != nil || !db.IsText(id) {
			return nil, "", fault.New(fault.InvalidRequest, "the cursor is not one that a list of contexts gave: start again without it")
		}
	}
	limit = pageSize(limit)
	rows, err := db.Collect(s.db.Read(ctx), scanner(owner), selectRow+`
		WHERE tenant = $1 AND subject = $2 AND ended = 0 AND (created, id, session) < ($3, $4, $5) AND expires > $6 AND id NOT LIKE ' %'
		ORDER BY created DESC, id DESC, session DESC LIMIT $7`,
		ownerArgs(owner, created, id, session, now.UnixMilli(), limit+1)...)
	if len(rows) > limit {
		rows = rows[:limit]
		last := rows[limit-1]
		next = fmt.Sprintf(cursorFormat, last.Created.UnixMilli(), bit(last.Session), last.ID)
	}
	for _, r := range rows {
		page = append(page, &r.Record)
	}
	return page, next, err
}

// FindInSessions is Get for the context that one of the owner's MCP sessions has
// under the id. If several do, it takes the newest that is live.
func (s *Store) FindInSessions(ctx context.Context, owner identity.Owner, id string, now time.Time) (*Record, error) {
	const query = selectRow + `WHERE tenant = $1 AND subject = $2 AND id > $3 AND id < $4
		ORDER BY ended = 0 AND expires > $5 DESC, created DESC LIMIT 1`
	if !ValidID(id) {
		return nil, nil
	}
	rows, err := db.Collect(s.db.Read(ctx), scanner(owner), query, ownerArgs(owner, id+" ", id+"!", now.UnixMilli())...)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0].recordAt(now)
}

func pageSize(limit int) int {
	if limit < 1 || limit > MaxPage {
		return MaxPage
	}
	return limit
}

// Export yields a tenant's live records, by subject and id. An error ends it.
func (s *Store) Export(ctx context.Context, realm, tenant string, now time.Time) iter.Seq2[*Record, error] {
	const query = selectRow + `WHERE tenant = $1 AND (subject, id, session) > ($2, $3, $4) ORDER BY subject, id, session LIMIT $5`
	return func(yield func(*Record, error) bool) {
		after := Key{Owner: identity.Owner{Realm: realm, Tenant: tenant}}
		for {
			rows, err := db.Collect(s.db.Read(ctx), scanner(after.Owner), query, after.args(MaxPage)...)
			if err != nil {
				yield(nil, err)
			}
			for _, r := range rows {
				if !r.expiredAt(now) && counted(r.ID) && !yield(&r.Record, nil) {
					return
				}
			}
			if len(rows) < MaxPage {
				return
			}
			after = rows[MaxPage-1].Key
		}
	}
}

// Counts returns how many contexts each tenant has, by tenant key. It includes
// those that have expired since the last sweep.
func (s *Store) Counts(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	err := s.db.Read(ctx).Each(`SELECT tenant, sum(live) FROM context_owners GROUP BY tenant`, nil, func(from db.Row) error {
		var tenant string
		var live int
		err := from.Scan(&tenant, &live)
		counts[tenant] = live
		return err
	})
	return counts, err
}
