#ifndef ANSWER
#define ANSWER 1
#endif

int answer(int unused) {
    (void)unused;
    return ANSWER;
}
