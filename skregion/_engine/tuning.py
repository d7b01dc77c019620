import numpy as np
T = dict(split=1.7, tension=0.9, price=0.55, extra=2.4, lenient=0.3, scan=1.0, t1=0.35, t2=0.7, bold=1.0, passes=2, bold3=4.0,
 r0=4., r1=10., r2=2.5, r3=0.8, r4=0.55, r5=2.0, r6=1.0, r7=2.0, r8=0.5, r9=3., r10=1.0, r11=0.6, r12=0.05, r13=2.0, r14=12., r15=6., r16=2.)
T.update(kurt=2.0, fl=1.0, fa=0.5, lag=4, wp=1.0, most=6, sh0=1.5, sh1=0.4)
T.update(again=0.3, coarse=1, frag=32)
T.update(tw=1.0, tb=4.0, ta=1.0)
T.update(tx0=0.5, tx1=2.0, tx2=0.3, pc=0.3)
