// Command commands measures each data command of the built gateway, and the
// console's and the contexts' endpoints, on a small and a large installation. If
// CTXGATE_TEST_POSTGRES names a server, it measures PostgreSQL too. It reads
// /proc, so it runs on Linux.
//
//	go run -tags sqlite_fts5,sqlite_math_functions ./bench/commands -scale 100
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/corpus"
	"github.com/ctxgate/ctxgate/bench/internal/stats"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

var (
	scale    = flag.Int("scale", 40, "how many times larger the large installation is")
	rounds   = flag.Int("rounds", 3, "most runs of each command that can be repeated")
	requests = flag.Int("requests", 10, "most requests to each endpoint")
	launch   = flag.Bool("launch", false, "run the program that the arguments name, and report what it used")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	work := run
	if *launch {
		work = launcher
	}
	if err := work(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	text, err := corpus.NewText("")
	if err != nil {
		return err
	}
	fmt.Printf("Small: %s\nLarge: %s\n", sizeOf(1), sizeOf(*scale))
	if err := compare("SQLite", false, text); err != nil || !havePostgres() {
		return err
	}
	return compare("PostgreSQL", true, text)
}

func havePostgres() bool { return os.Getenv(testdb.Variable) != "" }

func compare(store string, postgres bool, text *corpus.Text) error {
	small, err := measure(sizeOf(1), postgres, text)
	if err != nil {
		return fmt.Errorf("%s, small: %w", store, err)
	}
	large, err := measure(sizeOf(*scale), postgres, text)
	if err != nil {
		return fmt.Errorf("%s, large: %w", store, err)
	}
	fmt.Printf("\n%-40s %28s %28s\n", store, "small", "large")
	fmt.Printf("%-40s %[2]s %[2]s\n", "", fmt.Sprintf("%10s %9s %7s", "wall ms", "CPU ms", "peak MB"))
	for i := range small {
		fmt.Printf("%-40s %s %s\n", small[i].name, small[i].cost, large[i].cost)
	}
	return nil
}

func measure(size size, postgres bool, text *corpus.Text) (rows []row, err error) {
	in := &installation{size: size}
	defer func() { err = errors.Join(err, in.close()) }()
	if err := in.create(postgres, text); err != nil {
		return nil, err
	}
	if rows, err = in.measureEndpoints(); err != nil {
		return nil, err
	}
	if err := in.Stop(); err != nil {
		return nil, err
	}
	commands, err := in.measureCommands()
	return append(commands, rows...), err
}

type row struct {
	name string
	cost cost
}

// cost is what one command or request takes.
type cost struct {
	wall, cpu time.Duration
	peak      float64 // resident megabytes
}

func (c cost) String() string {
	return fmt.Sprintf("%10.1f %9.1f %7.0f", c.wall.Seconds()*1e3, c.cpu.Seconds()*1e3, c.peak)
}

// repeatFor is the time after which a measurement is not begun again.
const repeatFor = time.Second

// medianOf repeats a measurement, and gives the median of each figure.
func medianOf(most int, once func() (cost, error)) (cost, error) {
	var wall, cpu []time.Duration
	var peak []float64
	for began := time.Now(); wall == nil || len(wall) < most && time.Since(began) < repeatFor; {
		c, err := once()
		if err != nil {
			return c, err
		}
		wall, cpu, peak = append(wall, c.wall), append(cpu, c.cpu), append(peak, c.peak)
	}
	return cost{stats.Median(wall), stats.Median(cpu), stats.Median(peak)}, nil
}
