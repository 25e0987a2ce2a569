package console

import (
	"net/http"
	"sync"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

const (
	// largeBody is the size in bytes above which a form counts as an upload.
	largeBody  = 256 << 10
	maxUploads = 4
)

var errUploadsBusy = &web.Problem{
	Status: http.StatusTooManyRequests, Title: "Other files are being read", Text: "Nothing was changed. Send yours again in a moment.",
}

// uploads bounds the large forms that are in memory at once. A tenant has at most one, so it cannot keep the others out.
type uploads struct {
	mu       sync.Mutex
	byTenant map[string]bool
}

// admit takes a place if the request is large, or does not say its size. The caller calls done when the request has ended.
func (u *uploads) admit(r *http.Request, tenant string) (done func(), err error) {
	if r.ContentLength >= 0 && r.ContentLength <= largeBody {
		return func() {}, nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byTenant[tenant] || len(u.byTenant) >= maxUploads {
		return nil, errUploadsBusy
	}
	if u.byTenant == nil {
		u.byTenant = map[string]bool{}
	}
	u.byTenant[tenant] = true
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.byTenant, tenant)
	}, nil
}
