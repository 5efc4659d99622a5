// Command ledger measures what a record costs, and how long `ctxgate trace`
// and the console's queries take once there are many.
//
//	go run -tags sqlite_fts5 ./bench/ledger -records 5000000
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/ctxgate/ctxgate/bench/internal/traffic"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

func main() {
	records := flag.Int("records", 1_000_000, "how many records to fill the ledger with")
	rate := flag.Int("rate", 10_000, "records a second while their cost is measured")
	seconds := flag.Int("seconds", 5, "how long to measure that cost")
	parent := flag.String("dir", "", "a directory on the disk to measure (default: the temporary one)")
	flag.Parse()
	if err := run(context.Background(), *parent, *records, *rate, *seconds); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, parent string, records, rate, seconds int) error {
	dir, err := os.MkdirTemp(parent, "ctxgate-ledger")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	book, err := ledger.Open(ctx, dir, slog.Default())
	if err != nil {
		return err
	}
	defer book.Close()
	book.Configure(ledger.Config{})

	calls := traffic.New(records)
	for range records {
		book.Append(calls.Next())
	}
	if err := measureCost(ctx, book, calls, rate, seconds); err != nil {
		return err
	}
	file, err := os.Stat(filepath.Join(dir, ledger.FileName))
	if err != nil {
		return err
	}
	fmt.Printf("%d records (%s): %d MB, %d bytes each\n", calls.Count, sqlite.Driver, file.Size()/1e6, file.Size()/int64(calls.Count))
	if err := measureQueries(ctx, book, calls); err != nil {
		return err
	}
	return measureCommand(dir)
}
