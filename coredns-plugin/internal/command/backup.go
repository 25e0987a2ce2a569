package command

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/backup"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/control"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

const (
	defaultSerialGap = 1_000_000
	maxSerialGap     = 1_000_000_000 // well inside what RFC 1982 lets a serial add
)

func (v *invocation) backup(ctx context.Context) error {
	var rotation backup.Rotation
	v.flags.Func("keep", "save in a directory below DIRECTORY, named after the time, and keep only this `number` of those",
		func(text string) (err error) {
			rotation.Keep, err = strconv.Atoi(text)
			if err != nil || rotation.Keep < 1 {
				return errors.New("give a number of backups, 1 or more")
			}
			return nil
		})
	if err := v.parse(&rotation.Dir); err != nil {
		return err
	}
	rotates := rotation.Keep > 0
	var takenAt time.Time
	err := v.server.Backup(ctx, func(at time.Time, zones []store.Info, next func() ([]byte, error)) error {
		if len(zones) == 0 {
			return errors.New("the server has no zones, so nothing was saved: see in its log whether it follows the feed")
		}
		takenAt = at
		dir := rotation.Dir
		if rotates {
			dir = rotation.Path(at)
		}
		if err := backup.Write(dir, at, zones, next); err != nil {
			return err
		}
		fmt.Fprintf(v.out, "saved %s as of %s in %s\n", count(len(zones), "zone"), stamp(at), dir)
		return nil
	})
	if err != nil || !rotates {
		return err
	}
	deleted, err := rotation.Prune(takenAt)
	for _, dir := range deleted {
		fmt.Fprintf(v.out, "deleted %s\n", dir)
	}
	return err
}

func (v *invocation) restore(ctx context.Context) error {
	var dir string
	var c choice
	var o restore.Options
	c.define(v.flags)
	v.defineOptions(&o)
	all := v.flags.Bool("all", false, "restore every zone of the backup")
	v.defineSerialGap(&o.SerialGap, "after the loss of a store, end this `number` of serials above the backup's")
	v.flags.BoolVar(&o.Merge, "merge", false, "only add the record sets that are missing, and remove nothing")
	v.flags.BoolVar(&o.Adopt, "adopt", false, "take a tenant that was onboarded again for the backup's tenant of that name")
	switch err := v.parse(&dir); {
	case err != nil:
		return err
	case *all == (len(c) > 0):
		return misuse{errors.New("say what to restore: either -all, or some of -tenant, -zone and -pool")}
	}

	manifest, err := backup.Open(dir)
	if err != nil {
		return err
	}
	var zones []backup.Zone
	var infos []store.Info
	for _, z := range manifest.Zones {
		if c.has(z.Info) {
			zones, infos = append(zones, z), append(infos, z.Info)
		}
	}
	if err := c.check(infos, "the backup's zones: its manifest.json lists them"); err != nil {
		return err
	}
	file := func(i int) (control.File, error) {
		text, err := zones[i].Text(dir)
		return control.File{Path: filepath.Join(dir, zones[i].File), Text: text}, err
	}
	result, err := v.server.Restore(ctx, control.Restoration{Zones: infos, File: file, All: *all}, o)
	if err != nil {
		return err
	}
	return errors.Join(v.report(result.Outcomes, o.DryRun), v.reportTakeovers(result.Takeovers))
}

func (v *invocation) startEmpty(ctx context.Context) error {
	var gap uint32
	v.defineSerialGap(&gap, "raise each serial by this `number`, past those that secondaries may have")
	if err := v.parse(nil); err != nil {
		return err
	}
	takeovers, err := v.server.StartEmpty(ctx, gap)
	if err != nil {
		return err
	}
	if len(takeovers) == 0 {
		fmt.Fprintln(v.out, "the server holds back no pool, so nothing was changed")
	}
	return v.reportTakeovers(takeovers)
}

func (v *invocation) defineSerialGap(gap *uint32, help string) {
	*gap = defaultSerialGap
	v.flags.Func("serial-gap", fmt.Sprintf("%s (default %d)", help, defaultSerialGap), func(text string) error {
		n, err := strconv.ParseUint(text, 10, 32)
		if err != nil || n > maxSerialGap {
			return fmt.Errorf("-serial-gap is at most %d", maxSerialGap)
		}
		*gap = uint32(n)
		return nil
	})
}

// defineOptions has the flags that restore and undelete share.
func (v *invocation) defineOptions(o *restore.Options) {
	v.flags.BoolVar(&o.DryRun, "dry-run", false, "say what would change, and change nothing")
	v.flags.Func("extend-leases", "leave each lease at least this `time`, even one that has ended", func(text string) (err error) {
		o.ExtendLeases, err = time.ParseDuration(text)
		if err != nil || o.ExtendLeases < 0 {
			return errors.New("give a time such as 30m or 24h")
		}
		return nil
	})
}
