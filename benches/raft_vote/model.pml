/* model.act for SPIN, state for state: spin -DMaxTerm=5 -a model.pml
 *
 * Nothing leaves a duplicating network, so the messages are bit sets of terms. Deliveries that
 * would change nothing are left out, and the steps are unrolled so that every index is a constant.
 */
#ifndef MaxTerm
#define MaxTerm 2
#endif
#if MaxTerm < 1 || MaxTerm > 7
#error MaxTerm must be from 1 to 7
#endif

#define TERMS1(f, s, c) f(s, c, 1)
#define TERMS2(f, s, c) TERMS1(f, s, c) f(s, c, 2)
#define TERMS3(f, s, c) TERMS2(f, s, c) f(s, c, 3)
#define TERMS4(f, s, c) TERMS3(f, s, c) f(s, c, 4)
#define TERMS5(f, s, c) TERMS4(f, s, c) f(s, c, 5)
#define TERMS6(f, s, c) TERMS5(f, s, c) f(s, c, 6)
#define TERMS7(f, s, c) TERMS6(f, s, c) f(s, c, 7)
#define JOIN(a, b) a##b
#define TERMS(n, f, s, c) JOIN(TERMS, n)(f, s, c)

#define FOLLOWER  0
#define CANDIDATE 1
#define LEADER    2

/* `voted` is the server's number plus 1, or 0. grants##s##c are those from s to c. */
#define DECLARE(s, a, b) unsigned term##s : 3; unsigned role##s : 2; unsigned voted##s : 2; unsigned votes##s : 3; \
  unsigned requests##s : MaxTerm; unsigned grants##s##a : MaxTerm; unsigned grants##s##b : MaxTerm;
DECLARE(0, 1, 2)
DECLARE(1, 0, 2)
DECLARE(2, 0, 1)

#define ON_REQUEST(s, c, t) \
  :: d_step { t > term##s && (requests##c & (1 << (t - 1))) -> term##s = t; voted##s = c + 1; votes##s = 0; \
       role##s = FOLLOWER; grants##s##c = grants##s##c | (1 << (t - 1)) }

#define HEAR(s, o) TERMS(MaxTerm, ON_REQUEST, s, o) \
  :: d_step { role##s == CANDIDATE && !(votes##s & (1 << o)) && (grants##o##s & (1 << (term##s - 1))) -> \
       votes##s = votes##s | (1 << o) }

#define SERVER(s, a, b) HEAR(s, a) HEAR(s, b) \
  :: d_step { role##s == CANDIDATE && votes##s != (1 << s) -> role##s = LEADER } \
  :: d_step { term##s < MaxTerm -> requests##s = requests##s | (1 << term##s); term##s++; voted##s = s + 1; \
       votes##s = 1 << s; role##s = CANDIDATE }

#define RIVALS(a, b) (role##a == LEADER && role##b == LEADER && term##a == term##b)

active proctype system() {
end:
  do
  :: d_step { RIVALS(0, 1) || RIVALS(0, 2) || RIVALS(1, 2) -> assert(false) }
  SERVER(0, 1, 2)
  SERVER(1, 0, 2)
  SERVER(2, 0, 1)
  od
}
