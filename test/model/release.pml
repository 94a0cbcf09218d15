/*
 * The release of a held pool or, with -DSERVICE, of a held picker Service.
 *
 * There are two kinds of route with one route each, a cache of each kind that lags
 * by any amount, and two replicas that both act as the leader and may crash.
 * The claim is the assertion in release(): the finalizer never goes while a
 * route has used the target ever since its delete. Each other -D is a weakening.
 */

#define NONE 0
#define A 1
#define B 2
#define KINDS 2
#define VERSIONS 3

/* What the API server has. A route's versions are numbered from 0, and revision is its place among all writes. */
typedef Route { byte names[VERSIONS]; byte revision[VERSIONS]; byte latest; }
Route route[KINDS];
byte writes;
bool exists[3];
bool deleted, finalizer = true, recreated, moved;
byte version;

/* cached is the version that each kind's cache has applied, and inFlight what a list that is under way will say. */
byte cached[KINDS];
byte inFlight[KINDS];

/* stood is set while a route has used the target ever since its delete. */
bool stood[KINDS];

#define names_now(k) route[k].names[route[k].latest]
#ifdef SERVICE
#define uses(k) exists[names_now(k)]
#else
#define uses(k) (names_now(k) == A)
#endif

inline recheck() {
	stood[0] = stood[0] && uses(0);
	stood[1] = stood[1] && uses(1)
}

inline edit(k, pool) {
	writes++;
	route[k].latest++;
	names_now(k) = pool;
	route[k].revision[route[k].latest] = writes;
	recheck()
}

#define editable(k) (route[k].latest < VERSIONS - 1)

active proctype cluster() {
	exists[A] = true;
end:	do
	:: d_step { editable(0) && names_now(0) == NONE -> edit(0, A) }
	:: d_step { editable(1) && names_now(1) == NONE -> edit(1, A) }
	:: d_step { editable(0) && names_now(0) != NONE -> edit(0, NONE) }
	:: d_step { editable(1) && names_now(1) != NONE -> edit(1, NONE) }
	:: d_step { !deleted && finalizer -> deleted = true; version++; stood[0] = uses(0); stood[1] = uses(1) }
	/* A new object of the same name is what a deposed leader's late write could hit. */
	:: d_step { !finalizer && !recreated -> recreated = true; finalizer = true; deleted = false; version++ }
#ifdef SERVICE
	:: d_step { !exists[B] && !moved -> exists[B] = true }
	:: d_step { editable(0) && names_now(0) == A && exists[B] && !moved -> moved = true; edit(0, B) }
	:: d_step { exists[A] && moved -> exists[A] = false; recheck() }
#endif
#if !defined(SERVICE) || defined(CACHE_ALONE)
	:: d_step { cached[0] < route[0].latest -> cached[0]++ }
	:: d_step { cached[1] < route[1].latest -> cached[1]++ }
#endif
#ifdef JOIN_A_LIST
	:: d_step { inFlight[0] != names_now(0) -> inFlight[0] = names_now(0) }
#endif
	od
}

/* list is a consistent list of one kind. A failed one ends the attempt. */
inline list(k) {
	if
	:: d_step { seen[k] = names_now(k); mark[k] = (seen[k] == A -> route[k].revision[route[k].latest] : 0) }
#ifdef FAILURE_MEANS_EMPTY
	:: seen[k] = NONE
#else
	:: goto restart
#endif
#ifdef JOIN_A_LIST
	:: seen[k] = inFlight[k]
#endif
	fi
}

inline lookUp(k) { seen[k] = route[k].names[cached[k]] }

#ifdef ONE_WATERMARK
#define reached(k) (route[0].revision[cached[0]] >= mark[k])
#else
#define reached(k) (route[k].revision[cached[k]] >= mark[k])
#endif

inline listPools() {
	d_step { listed[A] = listed[A] || exists[A]; listed[B] = listed[B] || exists[B] }
}

inline release() {
	atomic {
		if
#ifdef NO_LOCK
		:: false
#else
		:: version != judged
#endif
		:: else -> assert(!(finalizer && deleted && (stood[0] || stood[1]))); finalizer = false; deleted = false; stood[0] = false; stood[1] = false
		fi
	}
}

active [2] proctype replica() {
	byte judged, seen[KINDS], mark[KINDS];
	bool listed[3];

	/* A crash, like any failure, loses all that was gathered. */
restart:
	atomic { judged = 0; seen[0] = 0; seen[1] = 0; mark[0] = 0; mark[1] = 0; listed[A] = false; listed[B] = false }
end:	atomic { deleted && finalizer -> judged = version }

#if defined(CACHE_ALONE)
	lookUp(0); lookUp(1);
	listed[A] = true; listed[B] = true;
#elif defined(SERVICE)
#ifndef POOLS_ONLY_AFTER
	listPools();
#endif
	list(0); list(1);
#ifndef POOLS_ONLY_BEFORE
	listPools();
#endif
#else
	listed[A] = true;
	list(0); list(1);
	if
	:: seen[0] == A || seen[1] == A ->
#ifndef TRUST_A_LATE_CACHE
		/* The pool is held. From here on the cache may speak, once it has caught up with that list. */
end0:		if :: reached(0) :: goto restart fi;
end1:		if :: reached(1) :: goto restart fi;
#endif
		lookUp(0); lookUp(1)
	:: else
	fi;
#endif

	if
	:: !listed[seen[0]] && !listed[seen[1]] -> release()
	:: else
	fi;
	goto restart
}
