package tenantzone

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/authority"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/control"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/openbao"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/etcdstore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/pebblestore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// dataDir is an open data_dir. It passes from one backend to the next, so that a reload closes and loses nothing.
type dataDir struct {
	*authority.Authority
	store       store.Store
	etcd        etcdstore.Config
	cache       *feedcache.Cache
	persistKeys bool
	stopControl func()

	users  int
	client *openbao.Client // of the active backend
}

// openDirs is guarded by caddyhook, which calls Open, Activate and Close one at a time.
var openDirs = map[string]*dataDir{}

func openRecords(s settings) (store.Store, error) {
	local, err := pebblestore.Open(vfs.Default, filepath.Join(s.dataDir, "records"), log.Errorf)
	if err != nil || s.etcd.Endpoints == "" {
		return local, err
	}
	shared, err := etcdstore.Open(s.etcd, local, log)
	if err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return shared, nil
}

func openDataDir(s settings) (*dataDir, error) {
	path, persistKeys := s.dataDir, s.persistKeys
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	cache, err := feedcache.Open(path, persistKeys)
	if err != nil {
		return nil, err
	}
	records, err := openRecords(s)
	if err != nil {
		return nil, errors.Join(err, cache.Close())
	}
	a, err := authority.Open(authority.Config{Store: records, Cache: cache, Log: log, Now: time.Now})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("loading %s: %w", path, err), records.Close(), cache.Close())
	}
	go debug.FreeOSMemory() // loading leaves as much garbage as it does records
	return &dataDir{Authority: a, store: records, etcd: s.etcd, cache: cache, persistKeys: persistKeys}, nil
}

// backend is the plugin as one reading of the Corefile sets it up. It implements caddyhook.Backend.
type backend struct {
	settings settings
	dir      *dataDir
	client   *openbao.Client
	opened   atomic.Pointer[authority.Authority] // for Ready, which may be asked before Open
}

func (b *backend) Open() (err error) {
	s := b.settings
	if b.client, err = openbao.New(s.openbao); err != nil {
		return err
	}
	if b.dir = openDirs[s.dataDir]; b.dir == nil {
		if b.dir, err = openDataDir(s); err != nil {
			return err
		}
		openDirs[s.dataDir] = b.dir
		b.dir.stopControl = control.Serve(s.dataDir, b.dir.Authority)
	} else if b.dir.persistKeys != s.persistKeys || b.dir.etcd != s.etcd {
		return errors.New("the etcd settings and persist_keys cannot change in a reload: restart the server")
	}
	b.dir.users++
	b.opened.Store(b.dir.Authority)
	return nil
}

func (b *backend) Activate() {
	if old := b.dir.client; old != nil {
		b.dir.Close()
		b.client.Inherit(old)
	}
	b.dir.client = b.client
	metrics.ReportPools(b.dir.Pools)
	b.dir.Follow(strings.Fields(b.settings.pools), func(pool string) poller.Source {
		return poller.FromOpenBao(b.client, b.settings.mount, pool, introduce(b.settings.dataDir))
	}, b.settings.refresh)
}

func (b *backend) Close() {
	defer b.client.Close()
	if b.dir.users--; b.dir.users > 0 {
		return
	}
	delete(openDirs, b.settings.dataDir)
	b.dir.stopControl()
	b.dir.Close()
	if err := errors.Join(b.dir.store.Close(), b.dir.cache.Close()); err != nil {
		log.Errorf("closing %s: %v", b.settings.dataDir, err)
	}
}

func (b *backend) Authenticate(m *wire.Message, sig *tsig.Signature, source netip.Addr, mayWait bool) (*dnsrequest.Request, bool) {
	request := &dnsrequest.Request{Message: m, Signature: sig, Source: source}
	switch {
	case mayWait:
		request.Key, request.Signer = b.dir.Admit(m, sig, source)
	case sig == nil:
		if m.Type == dns.TypeSOA && wire.Opcode(m.Raw) == dns.OpcodeQuery && b.Find(m.Name, source) == nil {
			return nil, false // A poll may bring the zone.
		}
	default:
		request.Key, request.Signer = b.dir.AdmitAtOnce(m, sig, source)
		if request.Key == nil {
			return nil, false
		}
	}
	return request, true
}

func (b *backend) Find(name dnsname.Name, source netip.Addr) *zone.Zone {
	return b.dir.Find(name, authority.Asker{Source: source})
}

func (b *backend) Submit(request *dnsrequest.Request, done func(rcode int)) {
	b.dir.BeginUpdate(request.Message, request.Key, request.Source, update.Lease{}, func(refused *refusal.Refusal) {
		if refused != nil {
			done(refused.Rule.Rcode)
		} else {
			done(dns.RcodeSuccess)
		}
	})
}
