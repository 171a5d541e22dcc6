#ifndef ANSWER
#define ANSWER 1
#endif

int answer(void) {
    return ANSWER;
}
