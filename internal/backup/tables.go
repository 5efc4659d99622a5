package backup

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/ledger"
)

// Documents have a form of their own in a backup, and what replicas note about
// themselves is true only of the running ones. These are their tables' owners.
var uncopiedOwners = []string{"documents", "replicas", "limits"}

func uncopied(table string) bool {
	return strings.HasPrefix(table, "document") || strings.HasPrefix(table, "replica")
}

// tables is a transaction on each of an installation's databases. Those of a
// snapshot have only their Reader.
type tables struct {
	// ledger is main on PostgreSQL, and nil if a data directory has no ledger.
	main, ledger *db.Tx
	shared       bool
	// declared lists our tables in main. A PostgreSQL schema may hold other people's too.
	declared []string
}

// holding is the transaction that has a table.
func (t tables) holding(name string) *db.Tx {
	if strings.HasPrefix(name, ledger.Owner) {
		return t.ledger
	}
	return t.main
}

func scanName(row db.Row) (name string, err error) {
	err = row.Scan(&name)
	return name, err
}

// names lists the tables that are copied, in the order that they were made.
func (t tables) names() (names []string, err error) {
	if !t.shared && t.ledger != nil {
		names, err = db.Collect(t.ledger.Reader, scanName, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE $1 ORDER BY rowid`, ledger.Owner+"%")
	}
	return slices.DeleteFunc(append(names, t.declared...), uncopied), err
}

func (t tables) versions() (map[string]int, error) {
	versions := map[string]int{}
	note := func(row db.Row) error {
		var owner string
		var version int
		err := row.Scan(&owner, &version)
		if !slices.Contains(uncopiedOwners, owner) {
			versions[owner] = version
		}
		return err
	}
	const query = `SELECT owner, version FROM schema_versions`
	err := t.main.Each(query, nil, note)
	if t.ledger != nil {
		err = errors.Join(err, t.ledger.Each(query, nil, note))
	}
	return versions, err
}

func (t tables) describe() (all []*table, err error) {
	columns := `SELECT name FROM pragma_table_info($1) ORDER BY cid`
	if t.shared {
		columns = `SELECT column_name::text FROM information_schema.columns WHERE table_schema = current_schema() AND table_name = $1 ORDER BY ordinal_position`
	}
	names, err := t.names()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		one := &table{Name: name}
		one.Columns, err = db.Collect(t.holding(name).Reader, scanName, columns, name)
		if err == nil {
			one.Rows, err = t.count(name)
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", name, err)
		}
		all = append(all, one)
	}
	return all, nil
}

func (t tables) count(name string) (rows int64, err error) {
	err = t.holding(name).QueryRow(`SELECT count(*) FROM ` + quoted(name)).Scan(&rows)
	return rows, err
}

// each visits a table's rows. On PostgreSQL it goes through a cursor, since a
// statement has a time limit and a table may be of any size.
func (t tables) each(one *table, visit func(db.Row) error) error {
	r, all := t.holding(one.Name), `SELECT `+quoted(one.Columns...)+` FROM `+quoted(one.Name)
	if !t.shared {
		return r.Each(all, nil, visit)
	}
	err := r.Each(`DECLARE `+quoted(one.Name)+` NO SCROLL CURSOR FOR `+all, nil, visit)
	for more := true; more && err == nil; {
		more = false
		err = r.Each(`FETCH 1000 FROM `+quoted(one.Name), nil, func(row db.Row) error {
			more = true
			return visit(row)
		})
	}
	return err
}

// insert stores whole rows with one statement.
func (t tables) insert(one *table, cells []cell) error {
	statement := []byte(`INSERT INTO ` + quoted(one.Name) + ` (` + quoted(one.Columns...) + `) VALUES (`)
	values := make([]any, len(cells))
	for i, c := range cells {
		if i%len(one.Columns) != 0 {
			statement = append(statement, `, `...)
		} else if i > 0 {
			statement = append(statement, `), (`...)
		}
		if t.shared && c.Kind == kindText {
			c.Kind = kindBytes // either column takes bytes, whereas BYTEA would read escapes in a string
		}
		statement, values[i] = strconv.AppendInt(append(statement, '$'), int64(i+1), 10), c.value()
	}
	_, err := t.holding(one.Name).Exec(string(statement)+`)`, values...)
	return err
}

// quoted spells names for SQL, with commas between.
func quoted(names ...string) string {
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(spelled, ", ")
}
