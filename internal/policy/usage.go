package policy

import (
	"github.com/poolwarden/poolwarden/internal/refs"
)

// Usage is what is known about who uses a pool or a Service.
type Usage struct {
	Target    refs.Target
	Namespace refs.Scope
	// Pools are the pools whose picker a Service is.
	Pools []*refs.Pool
	// Routes are the routes that count, sorted, each once.
	Routes []User
	// Pinned and Exported are the pools with users that cannot be seen from here, sorted.
	Pinned, Exported []refs.Target
}

// User is a route that counts.
type User struct {
	*refs.Route

	// Via is what the route names: the target, or a pool whose picker it is.
	Via refs.Ref
	// Grant permits a route in another namespace.
	Grant *refs.Grant
	// ZeroWeight is set if the route sends the target no traffic.
	ZeroWeight bool
}

// InUse reports whether anything needs the target.
func (u Usage) InUse() bool { return len(u.Routes) > 0 || u.claimed() }

// Managed reports whether the target is poolwarden's concern: a pool, or a Service that a pool names.
func (u Usage) Managed() bool { return u.Target.Kind == refs.KindPool || len(u.Pools) > 0 }

func (u Usage) claimed() bool { return len(u.Pinned) > 0 || len(u.Exported) > 0 }
