package certificates

import (
	"context"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// tidyStep is the most records of each kind that one call of Tidy deletes.
const tidyStep = 250

// Tidy deletes some of the certificates and revocations that are past retention, and of the bars of deleted tenants.
func (v *Inventory) Tidy(ctx context.Context) error {
	folders, err := v.listedFolders(ctx)
	if err != nil {
		return err
	}
	left := tidyStep
	for _, f := range folders {
		for ; left > 0; left-- {
			deleted, err := f.tidyOne(ctx)
			if err != nil {
				return err
			}
			if !deleted {
				break
			}
		}
	}
	return v.revocations.Tidy(ctx, tidyStep)
}

func (f *folder) tidyOne(ctx context.Context) (deleted bool, err error) {
	var name string
	var forget func(*index)
	err = f.withIndex(ctx, func(x *index) error {
		if len(x.byEnd) > 0 && revocation.PastRetention(x.byEnd[0].notAfter, f.now()) {
			e := x.byEnd[0]
			name, forget = e.name, func(x *index) { x.remove(e) }
		} else if f.orphaned.Load() {
			for key := range x.barred {
				name, forget = barredMark+key, func(x *index) { delete(x.barred, key) }
				break
			}
		}
		return ctx.Err()
	})
	if err != nil || name == "" {
		return false, err
	}
	return true, f.lockAndNoteWrite(store.Delete(ctx, f.storage, f.prefix+name), forget)
}
