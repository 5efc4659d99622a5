package limits

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// Per is what a limit counts by.
type Per string

// What limits count by.
const (
	Tenant  Per = "tenant"
	Subject Per = "subject"
	// Skill counts each tenant's calls apart, so that none can use up another's.
	Skill Per = "skill"
	// Address counts failed logins, and requests that need none.
	Address Per = "address"
)

// Limit bounds each tenant, subject, skill or address, or the one that it
// names. What it leaves out comes from the one that names none, or the default.
type Limit struct {
	Per  Per    `json:"per"`
	Name string `json:"name,omitempty"`
	Rate Rate   `json:"rate,omitzero"`
	// Burst is how many calls may come at once. The default is the rate's count.
	Burst       int `json:"burst,omitempty"`
	Concurrency int `json:"concurrency,omitempty"`
	// AllTenants makes all tenants share a skill's limit.
	AllTenants bool `json:"all_tenants,omitempty"`

	// What is configured holds across replicas. The defaults protect each process.
	sharesRate, sharesConcurrency bool
}

// The defaults, which are far above real use. A gateway without tenants has
// nobody to protect from its one tenant, and takes no default for it.
var (
	defaultTenant  = Limit{Per: Tenant, Rate: Rate{50_000, time.Second}, Concurrency: 2048}
	defaultAddress = Limit{Per: Address, Rate: Rate{100, time.Second}, Burst: 1000}
)

// Validate reports the first mistake.
func Validate(limits []Limit) error {
	for i, l := range limits {
		switch {
		case !slices.Contains([]Per{Tenant, Subject, Skill, Address}, l.Per):
			return errors.New("a limit is per tenant, subject, skill or address")
		case l.Burst < 0 || l.Concurrency < 0 || l.Rate.Count == 0 && (l.Burst > 0 || l.Concurrency == 0):
			return errors.New("give a rate such as 100/s, with a burst if you like, or a concurrency, or both")
		case l.Per == Address && (l.Name != "" || l.Concurrency > 0):
			return errors.New("a limit per address takes only a rate and a burst")
		case l.AllTenants && l.Per != Skill:
			return errors.New("all_tenants is for a limit per skill")
		case slices.ContainsFunc(limits[:i], func(other Limit) bool { return other.Per == l.Per && other.Name == l.Name }):
			return fmt.Errorf("there are two limits for %s; keep one", strings.TrimSpace(string(l.Per)+" "+l.Name))
		}
	}
	return nil
}

func (l Limit) configured() Limit {
	l.sharesRate, l.sharesConcurrency = l.Rate.Count > 0, l.Concurrency > 0
	return l
}

// over fills in what the limit leaves out.
func (l Limit) over(base *Limit) *Limit {
	if base != nil && l.Rate.Count == 0 {
		l.Rate, l.Burst, l.sharesRate = base.Rate, base.Burst, base.sharesRate
	}
	if base != nil && l.Concurrency == 0 {
		l.Concurrency, l.sharesConcurrency = base.Concurrency, base.sharesConcurrency
	}
	if l.Burst == 0 {
		l.Burst = l.Rate.Count
	}
	return &l
}

// Rate is a count in a period, written as 100/s, 600/m, 1000/h, 5000/d or 50/10s.
type Rate struct {
	Count  int
	Period time.Duration
}

var periods = []struct {
	length time.Duration
	names  []string
}{
	{time.Second, []string{"s", "sec", "second"}},
	{time.Minute, []string{"m", "min", "minute"}},
	{time.Hour, []string{"h", "hr", "hour"}},
	{24 * time.Hour, []string{"d", "day", "1d"}},
}

func (r Rate) String() string {
	for _, period := range periods {
		if period.length == r.Period {
			return fmt.Sprintf("%d/%s", r.Count, period.names[0])
		}
	}
	return fmt.Sprintf("%d/%s", r.Count, r.Period)
}

// MarshalText writes the rate.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a positive rate.
func (r *Rate) UnmarshalText(text []byte) error {
	count, unit, _ := strings.Cut(strings.ToLower(string(text)), "/")
	calls, err := strconv.Atoi(count)
	length, _ := time.ParseDuration(unit)
	for _, period := range periods {
		if slices.Contains(period.names, unit) {
			length = period.length
		}
	}
	if err != nil || calls <= 0 || length <= 0 {
		return fmt.Errorf("%q is not a rate such as 100/s, 600/m or 5000/d", text)
	}
	*r = Rate{calls, length}
	return nil
}

func (r Rate) perSecond() rate.Limit { return rate.Limit(float64(r.Count) / r.Period.Seconds()) }

// timeFor is how long the rate takes to allow that many calls.
func (r Rate) timeFor(calls float64) time.Duration {
	return time.Duration(calls * float64(r.Period) / float64(r.Count))
}
