package command

import (
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
)

// report writes a line for each zone that there is something to say of, and fails if one was refused.
func (v *invocation) report(outcomes []restore.Outcome, dryRun bool) error {
	var changed, refused int
	for _, o := range outcomes {
		var line string
		switch {
		case o.Refused != "":
			line = "not restored: " + o.Refused
			refused++
		case o.From != o.To:
			line = fmt.Sprintf("+%d -%d, serial %d to %d", o.Added, o.Removed, o.From, o.To)
			changed++
		case o.Lapsed+o.Kept > 0:
			line = "no change"
		default:
			continue
		}
		if o.Lapsed > 0 {
			line += fmt.Sprintf("; left out %s whose lease has ended (see -extend-leases)", count(o.Lapsed, "record"))
		}
		if o.Kept > 0 {
			line += fmt.Sprintf("; left out %s where the zone has other records now", count(o.Kept, "set"))
		}
		fmt.Fprintf(v.out, "pool %s: %s: %s\n", o.Pool, o.Zone, line)
	}
	verb := "changed"
	if dryRun {
		verb = "dry run: would change"
	}
	fmt.Fprintf(v.out, "%s %s; %d needed no change\n", verb, count(changed, "zone"), len(outcomes)-changed-refused)
	if refused > 0 {
		return fmt.Errorf("could not restore %s", count(refused, "zone"))
	}
	return nil
}

// reportTakeovers writes a line for each pool that was held back, and fails if one still is.
func (v *invocation) reportTakeovers(takeovers []restore.Takeover) error {
	stillHeld := 0
	for _, t := range takeovers {
		if t.StillHeld == "" {
			fmt.Fprintf(v.out, "pool %s: no longer held back\n", t.Pool)
			continue
		}
		fmt.Fprintf(v.out, "pool %s: still held back: %s\n", t.Pool, t.StillHeld)
		stillHeld++
	}
	if stillHeld > 0 {
		return fmt.Errorf("the server still holds back %s", count(stillHeld, "pool"))
	}
	return nil
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
