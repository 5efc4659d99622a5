// Command searchhttp measures search and routing through the built gateway,
// over HTTP. It reads /proc, so it runs on Linux.
//
//	go run -tags sqlite_fts5,sqlite_math_functions ./bench/searchhttp
//
// The full size is -tenants 10000; -run chooses the parts, of which stores needs
// CTXGATE_TEST_POSTGRES and runs only if named. Memory is VmRSS in
// /proc/PID/status: every resident page, the program's own code included.
package main

import (
	"flag"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/corpus"
)

var (
	run       = flag.String("run", "search,empty,file,registered,tenants", "the measurements to take")
	textFile  = flag.String("text", "", "cut documents and tools from this file, in place of made-up words")
	documents = flag.Int("docs", 100_000, "documents in the one tenant")
	queries   = flag.Int("queries", 300, "distinct queries")
	skills    = flag.Int("skills", 10_000, "skills to route over")
	tenants   = flag.Int("tenants", 500, "small tenants")
	duration  = flag.Duration("for", 3*time.Second, "how long to route")
	profile   = flag.String("profile", "", "write the gateway's CPU and heap profiles to files that begin so")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	measurements := map[string]func(*corpus.Text) error{
		"search": benchSearch, "empty": benchEmpty, "registered": benchRegistered, "file": benchSkillsFile, "tenants": benchTenants,
		"stores": benchStores,
	}
	for name := range strings.SplitSeq(*run, ",") {
		if measurements[name] == nil {
			log.Fatalf("there is no measurement named %q", name)
		}
		text, err := corpus.NewText(*textFile)
		if err == nil {
			err = measurements[name](text)
		}
		if err != nil {
			log.Fatalf("%s: %v", name, err)
		}
		fmt.Println()
	}
}
