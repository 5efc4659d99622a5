package ledger

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxgate/ctxgate/internal/duration"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func TestRecordsExpireOnlyOnceALimitIsConfigured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, t.TempDir())
		ancient := call("ancient", "acme")
		ancient.Time = ancient.Time.Add(-2 * DefaultRetention)
		l.Append(ancient)
		if time.Sleep(2 * time.Hour); len(all(t, l.Store, Filter{})) != 1 {
			t.Fatal("a ledger that was only opened deleted a record")
		}
		l.Configure(Config{Retention: duration.Duration(time.Hour)})
		for range 24 {
			l.Append(call("c", "acme"))
			time.Sleep(5 * time.Minute)
		}
		kept := all(t, l.Store, Filter{})
		if age := time.Since(kept[0].Time); age < time.Hour || age > 70*time.Minute {
			t.Errorf("the oldest record is %v old", age)
		}
		time.Sleep(2 * time.Hour)
		l.Append(call("c", "acme"))
		if kept := all(t, l.Store, Filter{}); len(kept) != 1 || kept[0].Seq != 26 {
			t.Errorf("after all had expired: %+v", kept)
		}
	})
}

func TestTheMostGenerousLimitsThatStandHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, brief := open(t, t.TempDir()), Config{Retention: duration.Duration(time.Minute), MaxSize: leastSize}
		withdraw := l.Configure(brief, Config{})
		l.Configure(brief)
		l.Append(call("c", "acme"))
		if time.Sleep(2 * time.Hour); len(all(t, l.Store, Filter{})) != 1 || l.config.Load().maxSize() != DefaultMaxSize {
			t.Fatal("the narrower limits were applied")
		}
		withdraw()
		if time.Sleep(time.Minute); len(all(t, l.Store, Filter{})) != 0 {
			t.Error("withdrawn limits still hold")
		}
	})
}

func TestTheOldestMakeRoomAndTheFileShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		l := open(t, dir)
		withdraw := l.Configure(Config{MaxSize: 3 * leastSize})
		const total = 40_000
		for i := range total {
			if l.Append(call(rand.Text()+rand.Text()+rand.Text(), "acme")); i%200 == 0 {
				time.Sleep(writeEvery)
			}
		}
		for _, limit := range []int64{3 * leastSize, leastSize} {
			withdraw()
			withdraw = l.Configure(Config{MaxSize: limit})
			time.Sleep(time.Second)
			check(t, l.scrub(t.Context()))
			file, err := os.Stat(filepath.Join(dir, FileName))
			check(t, err)
			kept := all(t, l.Store, Filter{})
			if file.Size() > limit || file.Size() < limit/2 || len(kept) == total || kept[0].Seq != int64(total-len(kept)+1) {
				t.Errorf("under a limit of %d: %d bytes, %d records from number %d", limit, file.Size(), len(kept), kept[0].Seq)
			}
		}
	})
}

func TestAFloodCannotOutrunPacking(t *testing.T) {
	l := open(t, t.TempDir())
	large := call("c", "acme")
	large.Result = []byte(`"` + strings.Repeat("x", MaxPayload/4) + `"`)
	for range 200 {
		l.Append(large)
		check(t, l.read(t.Context(), func(tx txn) error {
			waiting, _, err := tx.unpacked(math.MaxInt64)
			if waiting > 4*segmentBytes+maxBatch+MaxPayload {
				t.Fatalf("%d bytes wait to be packed", waiting)
			}
			return err
		}))
	}
}

func TestErasingATenantLeavesNoneOfItsBytes(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	// Random bytes cannot be compressed, so they stand in the file as they are.
	secrets := make([][]byte, 60)
	for i := range secrets {
		secrets[i] = make([]byte, 1500)
		rand.Read(secrets[i])
		doomed, namesake := call(fmt.Sprint("doomed-", i), "doomed-tenant"), call("kept", "acme")
		doomed.Receipt, namesake.Realm = string(secrets[i]), "eu"
		l.Append(doomed)
		if l.Append(namesake); i%3 == 0 && i < 50 {
			packAll(t, l, segmentBytes)
		}
	}
	found := func() (count int) {
		for _, suffix := range []string{"", "-wal"} {
			file, err := os.ReadFile(filepath.Join(dir, FileName+suffix))
			check(t, err)
			count += bytes.Count(file, []byte("doomed"))
			for _, secret := range secrets {
				for at := 0; at < len(secret); at += 300 {
					count += bytes.Count(file, secret[at:at+16])
				}
			}
		}
		return count
	}
	if erased, err := l.Erase(t.Context(), "", "acme"); err != nil || erased != 0 || found() < len(secrets) {
		t.Fatalf("erased %d of another realm, and %d marks are there: %v", erased, found(), err)
	}
	l.Append(call("doomed-last", "doomed-tenant"))
	if erased, err := l.Erase(t.Context(), "", "doomed-tenant"); err != nil || erased != len(secrets)+1 || found() != 0 {
		t.Errorf("erased %d, and %d marks are left: %v", erased, found(), err)
	}
	if kept := all(t, l.Store, Filter{ContextID: "kept"}); len(kept) != len(secrets) || len(all(t, l.Store, Filter{})) != len(kept) {
		t.Errorf("%d others are left", len(kept))
	}
}

// tidied opens a ledger that packs and trims only when the test says so.
func tidied(t *testing.T) (l *Ledger, tidy func(Config)) {
	l = openAt(t, testdb.Location(t))
	return l, func(config Config) {
		packAll(t, l, config.segmentBytes())
		check(t, l.tidyUp(&config, new([]byte)))
	}
}

func bulky(tenant, outcome string) *Record {
	r := call(rand.Text(), tenant)
	for r.Outcome = outcome; len(r.Receipt) < 2000; {
		r.Receipt += rand.Text()
	}
	return r
}

func TestRetentionAndSizeDropTheOldestInEitherStore(t *testing.T) {
	l, tidy := tidied(t)
	ancient := call("ancient", "acme")
	ancient.Time = ancient.Time.Add(-2 * DefaultRetention)
	l.Append(ancient)
	if tidy(Config{}); len(all(t, l.Store, Filter{})) != 0 {
		t.Error("an expired record was kept")
	}
	const total = 1000
	for i := range total {
		if l.Append(bulky("acme", OK)); i%50 == 0 {
			tidy(Config{MaxSize: leastSize})
		}
	}
	if kept := all(t, l.Store, Filter{}); len(kept) < total/4 || len(kept) > 3*total/4 || kept[0].Seq != int64(total-len(kept)+2) {
		t.Errorf("%d records are left, from number %d", len(kept), kept[0].Seq)
	}
}

func TestCallsRefusedForTheirRateDoNotEvictOthers(t *testing.T) {
	l, tidy := tidied(t)
	const others = 60
	for i := range 1500 {
		if i < 3*others && i%3 == 0 {
			l.Append(bulky("quiet", OK))
		}
		if l.Append(bulky("noisy", string(fault.RateLimited))); i%60 == 0 {
			tidy(Config{MaxSize: leastSize})
		}
	}
	quiet, noisy := all(t, l.Store, OfTenant("", "quiet")), all(t, l.Store, OfTenant("", "noisy"))
	if len(quiet) != others || len(noisy) == 0 || len(noisy) > 750 {
		t.Errorf("%d of the others and %d of the refusals are left", len(quiet), len(noisy))
	}
}

func TestLimitsThatKeepNothingAreRefused(t *testing.T) {
	for config, valid := range map[Config]bool{{}: true, {Retention: -1}: false, {MaxSize: 1000}: false, {MaxSize: leastSize, Retention: duration.Duration(time.Second)}: true} {
		if err := config.Validate(); (err == nil) != valid {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
