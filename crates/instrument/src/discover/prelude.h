/* The start of each rewritten file. The functions log a value and give it back. They are inlined
 * before coverage is added, so they bring no edge and no comparison. */

/* If these are still in preprocessed text, the source has undefined them. */
#undef linux
#undef unix

#define __STATEWALK_INLINE \
    __inline__ __attribute__((__always_inline__, __nodebug__, __unused__, __no_instrument_function__))

/* Copying an uninitialized value is no error, and MSan must not take it for one. */
#ifdef __cplusplus
extern "C"
#endif
__attribute__((__nothrow__, __leaf__)) long
__statewalk_state(unsigned long, long __attribute__((__maybe_undef__)));

#ifndef __cplusplus

#define __STATEWALK_LOGGER(type, name) \
    static __STATEWALK_INLINE type name(unsigned long __key, type __value) { \
        __statewalk_state(__key, (long)__value); \
        return __value; \
    }

#else

#if __cplusplus >= 201103L
#define __STATEWALK_CONSTEXPR __STATEWALK_INLINE constexpr
#else
#define __STATEWALK_CONSTEXPR __STATEWALK_INLINE
#endif

template <class _T> __STATEWALK_CONSTEXPR _T __statewalk_as(unsigned long __key, _T __value) throw() {
    return (void)(__builtin_is_constant_evaluated() ? 0 : __statewalk_state(__key, (long)__value)), __value;
}

template <class _T> struct __statewalk_logs { enum { __yes = __is_enum(_T) || __is_integral(_T) }; };
template <class _T> struct __statewalk_logs<_T &> : __statewalk_logs<_T> {};
template <int, class> struct __statewalk_if {};
template <class _T> struct __statewalk_if<1, _T> { typedef _T __type; };

template <class _T>
__STATEWALK_CONSTEXPR typename __statewalk_if<__statewalk_logs<_T>::__yes, _T>::__type
__statewalk_any(unsigned long __key, _T __value) throw() {
    return __statewalk_as<_T>(__key, __value);
}

template <class _T>
__STATEWALK_CONSTEXPR typename __statewalk_if<!__statewalk_logs<_T>::__yes, _T &&>::__type
__statewalk_any(unsigned long, _T &&__value) throw() {
    return static_cast<_T &&>(__value);
}

#endif
