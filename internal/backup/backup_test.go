package backup

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/sqlite"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// A table that this package has never heard of.
var _ = db.Declare("novel", `CREATE TABLE novel (id INTEGER PRIMARY KEY, "order" TEXT, raw BYTEA, share DOUBLE PRECISION, flag BOOLEAN)`)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const novelRows = 6*partRows + 1

func filled(t *testing.T, where db.Location) db.Location {
	database := testdb.Open(t, where)
	defer database.Close()
	must(0, database.Write(t.Context(), "novel", func(tx *db.Tx) error {
		for i := range novelRows {
			texts, blobs := []any{nil, "", `007 \x41 北京`}, []any{nil, []byte{}, []byte("\x00\xff\\"), []byte("12")}
			must(tx.Exec(`INSERT INTO novel VALUES ($1, $2, $3, $4, $5)`, int64(i-2)<<50+1, texts[i%3], blobs[i%4], float64(i)/3, i%2 == 0))
		}
		return nil
	}))
	return where
}

func novel(t *testing.T, where db.Location) []string {
	database := testdb.Open(t, where)
	defer database.Close()
	return must(db.Collect(database.Read(t.Context()), func(row db.Row) (string, error) {
		values := make([]any, 5)
		err := row.Scan(&values[0], &values[1], &values[2], &values[3], &values[4])
		return fmt.Sprintf("%#v", values), err
	}, `SELECT * FROM novel ORDER BY id`))
}

func saved(t *testing.T, from db.Location) []byte {
	var file bytes.Buffer
	must(Write(t.Context(), from, &file))
	return file.Bytes()
}

func opened(t *testing.T, content []byte) (*Archive, error) {
	path := filepath.Join(t.TempDir(), "backup")
	must(0, os.WriteFile(path, content, 0o600))
	archive, err := Open(path)
	if err == nil {
		t.Cleanup(func() { archive.Close() })
	}
	return archive, err
}

func TestAnyDeclaredTableComesBackExactly(t *testing.T) {
	first, second, third := filled(t, db.Location{DataDir: t.TempDir()}), testdb.Location(t), db.Location{DataDir: t.TempDir()}
	must(Copy(t.Context(), first, second))
	counts := must(must(opened(t, saved(t, second))).Restore(t.Context(), third, false))
	if want, got := novel(t, first), novel(t, third); counts.Rows["novel"] != novelRows || !slices.Equal(got, want) {
		t.Errorf("counted %v, and got %v in place of %v", counts, got[:4], want[:4])
	}
	if _, err := Copy(t.Context(), first, second); !errors.Is(err, ErrHasData) {
		t.Errorf("a second copy: %v", err)
	}
}

func TestNoTableIsLeftOut(t *testing.T) {
	where := db.Location{DataDir: t.TempDir()}
	want := must(db.Collect(testdb.Open(t, where).Read(t.Context()), scanName,
		`SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'schema_versions' ORDER BY name`))
	got := slices.Sorted(maps.Keys(must(Write(t.Context(), where, new(bytes.Buffer))).Rows))
	if !slices.Equal(got, want) || !slices.Contains(got, "oauth_grants") {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnyCutOrChangedByteIsRefused(t *testing.T) {
	where := db.Location{DataDir: t.TempDir()}
	testdb.Open(t, where)
	whole := saved(t, where)
	for at := 0; at < len(whole); at += 7 {
		changed := slices.Clone(whole)
		changed[at] ^= 1
		for _, bad := range [][]byte{whole[:at], changed} {
			if _, err := opened(t, bad); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", at)
			}
		}
	}
}

func TestAnIntactArchiveThatDoesNotFitChangesNoRow(t *testing.T) {
	where := filled(t, testdb.Location(t))
	archive, before := must(opened(t, saved(t, where))), novel(t, where)
	version := func(owner string, by int) func(*part) {
		return func(p *part) {
			if p.Header != nil {
				p.Header.Versions[owner] += by
			}
		}
	}
	onTable := func(change func(*table)) func(*part) {
		return func(p *part) {
			if p.Table != nil && p.Table.Name == "novel" {
				change(p.Table)
			}
		}
	}
	newer := sqlite.ErrNewerFormat.Error()
	for _, c := range []struct {
		change func(*part)
		want   string
	}{
		{version("oauth", 1), newer}, {version("ledger", 99), newer}, {version("unheard of", 1), newer}, {version("novel", -1), "older format"},
		{onTable(func(one *table) { one.Name = "schema_versions" }), newer},
		{onTable(func(one *table) { one.Rows++ }), "were stored of"},
	} {
		var file bytes.Buffer
		must(0, encode(&file, func(emit func(*part) error) error {
			return archive.decode(func(p *part) error { c.change(p); return emit(p) })
		}))
		if _, err := must(opened(t, file.Bytes())).Restore(t.Context(), where, true); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if !slices.Equal(novel(t, where), before) {
		t.Error("rows were changed")
	}
}

func TestASourceInUseIsNotCopied(t *testing.T) {
	from, to := filled(t, testdb.SQLite(t)), testdb.Location(t)
	gateway := testdb.Open(t, from)
	if _, err := Copy(t.Context(), from, to); !errors.Is(err, db.ErrInUse) || len(novel(t, to)) > 0 {
		t.Errorf("got %v", err)
	}
	must(0, gateway.Close())
	must(0, with(t.Context(), from, leaving, func(*installation) error {
		if _, err := db.Open(t.Context(), from); err == nil || !strings.Contains(err.Error(), "migrate") {
			t.Errorf("a gateway that starts during the copy got %v", err)
		}
		return nil
	}))
	must(Copy(t.Context(), from, to))
}

func TestWhatIsStoredDuringARestoreIsNotDiscardedUnasked(t *testing.T) {
	from, to := testdb.SQLite(t), testdb.SQLite(t)
	testdb.Open(t, from)
	archive := must(opened(t, saved(t, from)))
	err := with(t.Context(), to, filling, func(target *installation) error {
		_, err := target.load(t.Context(), false, func(emit func(*part) error) error {
			return archive.decode(func(p *part) error {
				err := emit(p)
				if p.Header != nil {
					filled(t, to)
				}
				return err
			})
		})
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "--replace") || len(novel(t, to)) != novelRows {
		t.Errorf("got %v", err)
	}
}
