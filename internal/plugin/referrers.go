package plugin

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

// LoadReferrers registers the kinds that the operator was configured with. Every PoolUsage
// has the list, so that a tenant finds it in their own namespace. Call it before any other read.
func (c *Cluster) LoadReferrers(ctx context.Context, namespace string) error {
	for _, where := range []string{namespace, metav1.NamespaceAll} {
		record, err := kube.First[*v1alpha1.PoolUsage](ctx, c.Server, kinds.PoolUsageKind, where)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		} else if record == nil || record.Status.PoolUID == "" {
			continue
		}
		for _, entry := range record.Status.Referrers {
			// A plugin that is newer than the operator may have the kind built in.
			if kinds.Find(entry.Group, entry.Kind) != nil {
				continue
			}
			if err := kinds.Configure(entry); err != nil {
				return fmt.Errorf("the referrer %q in PoolUsage %s/%s: %w", entry.Kind, record.Namespace, record.Name, err)
			}
		}
		break
	}
	return nil
}

// lacks reports whether discovery shows that a kind is not installed. A list
// would not, because a tenant is forbidden such a kind before it is found missing.
func (c *Cluster) lacks(kind *kinds.Kind) bool {
	_, err := c.Mapper.RESTMapping(kind.GroupKind())
	return meta.IsNoMatchError(err)
}
